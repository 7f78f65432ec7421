import numpy as np
import pytest
import torch
from helpers import MEMBER, assert_identical, blobs
from jobs import job_on
from projects import edit_params, new_project
from sklearn.linear_model import Ridge
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from shotlab.data.augment import mirrored
from shotlab.errors import ShotlabError
from shotlab.methods.best.member import Member
from shotlab.methods.best.network import BestNetwork, ensemble_of, head_of
from shotlab.methods.best.params import GRID, BestParams, StageReadout
from shotlab.methods.best.readout import SHRINKAGE, Readout, layout_patterns, pooled
from shotlab.methods.best.training import turned
from shotlab.models.loading import load_model
from shotlab.pipeline.checks import load_plan
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.muon import Muon, orthogonalised

VIEWS = ["whole", "zoomed", "up_left", "down_right"]


@pytest.mark.parametrize("shape", [(8, 72), (72, 8)])
def test_muon_keeps_the_gradients_singular_vectors_and_evens_out_their_values(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape).double(), full_matrices=False)
    core = left.T @ orthogonalised(left * torch.logspace(-1.5, 0, 8) @ right) @ right.T
    torch.testing.assert_close(core, core.diag().diag())
    assert 0.6 < core.diag().min() < core.diag().max() < 1.25


def test_muon_moves_a_weight_downhill_by_about_its_rate():
    weight = torch.nn.Parameter(F.normalize(torch.randn(8, 36)).view(8, 4, 3, 3))
    before, weight.grad = weight.detach().clone(), 1e3 * torch.randn_like(weight)
    Muon([weight], lr=0.05).step()
    assert ((weight - before).norm() / before.norm()).item() == pytest.approx(0.05, rel=0.3)
    assert F.cosine_similarity((before - weight).flatten(), weight.grad.flatten(), 0) > 0.9


def test_each_image_is_turned_by_its_label():
    images = torch.randn(10, 6, 6, 3)
    found, turns = turned(images, 0.6)
    assert turns.bincount().tolist() == [4, 2, 2, 2]
    for image, after, turn in zip(images, found, turns, strict=True):
        np.testing.assert_array_equal(after, np.rot90(image, int(turn)))
    assert_identical(turned(images, 0)[0], images)


def test_a_member_learns(tmp_path):
    changes = {"steps": 40, "validate_every": 40, "widths": [8, 16, 16, 32], "turned": 0.0}
    job = job_on(Hardware(), "member", tmp_path, classifier_hidden=64, **changes)
    curve = train(job, Session()).curve
    assert np.mean([point["train_accuracy"] for point in curve[-5:]]) > 60


def test_pooling_by_all_patterns_compares_each_cell_with_its_neighbours():
    first, second = torch.randn(2, GRID, GRID)
    cells = [(row, column) for row in range(GRID) for column in range(GRID)]
    expected = sum(
        first[a]
        * second[b]
        * np.exp(-np.square(np.subtract([*a, *b], 1.5)).sum() / (2 * 2.0**2))
        * np.exp(-np.square(np.subtract(a, b)).sum() / (2 * 1.2**2))
        for a in cells
        for b in cells
    )
    patterns = layout_patterns(2.0, 1.2, GRID**2)
    found = (first.flatten() @ patterns) @ (second.flatten() @ patterns)
    assert found.item() == pytest.approx(expected.item(), rel=1e-3, abs=1e-4)


def test_full_whitening_inverts_the_shrunk_covariance_within_classes():
    labels = torch.arange(3).repeat(30)
    maps = torch.randn(90, 5, GRID, GRID) * torch.arange(1, 6).view(5, 1, 1)
    maps[:, 0] += 4 * labels.view(-1, 1, 1)
    readout = Readout(5, StageReadout(whitening=0.5, weight=4.0), 8)
    readout.fit(maps, labels)
    rows = pooled(maps, readout.patterns).unflatten(0, (30, 3))
    within = (rows - rows.mean(0)).flatten(0, 2).T.cov()
    expected = (within / within.diag().mean() + SHRINKAGE * torch.eye(5)).inverse()
    torch.testing.assert_close(readout.mixing @ readout.mixing.T, expected, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(readout(maps).norm(dim=1), torch.full((90,), 2.0))


@pytest.mark.parametrize("size", [16, 40])
@torch.no_grad()
def test_the_ensemble_is_stored_whole_and_sees_each_image_by_itself(tmp_path, size):
    members = {"a": Member(MEMBER), "b": Member(MEMBER.changed({"widths": [4, 4, 4, 6]}))}
    data = blobs(per_class=4, size=size)
    params = BestParams(members=["b", "a"], turns={"a": [0, 1]}, views=VIEWS, patterns=3, ridge=2.0)
    network = ensemble_of(members, params, data, Hardware())
    assert_identical(network.stem.backbones[1].state_dict(), members["a"].stem.state_dict())
    network.save(path := tmp_path / "model.safetensors", "")
    images, stored = torch.tensor(data.images), load_model(path)
    torch.testing.assert_close(stored(images[:1]), network(images)[:1], rtol=0, atol=1e-4)
    torch.testing.assert_close(stored(mirrored(images)), network(images), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"best.glyphs.members": ["gone"]}, "reads gone, which has no entry under best_members"),
        ({"best.glyphs.turns.gone": [1]}, "turns for gone, which is not one of its members"),
        ({"best.fc100.members": ["upright"]}, "fc100 is listed, and has no entry under data"),
        ({"best_single.symbols.steps": 1}, "best_single has symbols, and best has not"),
        ({"best_variants.again.datasets": ["symbols"]}, "again has symbols, and best has not"),
        ({"best_variants.best.datasets": ["glyphs"]}, "two methods are named best"),
        ({"best_transductive.head": "tin"}, 'best_transductive: There is no head "tin"'),
        ({"best_transductive.head": "ridge"}, "ridge, which is inductive"),
        ({"best_members.upright.compiled": True}, "multiples of 16"),
        ({"evaluate.learners.best.flip": True}, "takes only episodes"),
    ],
)
def test_a_faulty_entry_stops_before_any_work(tmp_path, changes, message):
    edit_params(new_project(tmp_path), changes)
    with pytest.raises(ShotlabError, match=message):
        load_plan(tmp_path / "params.yaml")


@torch.no_grad()
def test_each_turn_is_read_apart_from_the_turned_image():
    members, data = {"a": Member(MEMBER)}, blobs(per_class=4, size=32)
    both, upright = (
        ensemble_of(members, BestParams(members=["a"], turns=turns, mirror=False), data, Hardware())
        for turns in ({"a": [0, 1]}, {})
    )
    images = torch.tensor(data.images)
    first, second = both.stem.maps(images).chunk(2, 1)
    torch.testing.assert_close(first, upright.stem.maps(images))
    torch.testing.assert_close(second.rot90(1, (2, 3)), upright.stem.maps(images.rot90(1, (1, 2))))


@torch.no_grad()
def test_each_member_is_read_at_its_own_turns():
    data, members = blobs(per_class=4), dict.fromkeys("ab", Member(MEMBER))
    params = BestParams(members=["a", "b"], turns={"a": [2, 0, 1]}, patterns=3)
    parts = ensemble_of(members, params, data, Hardware()).stem.parts(torch.tensor(data.images))
    assert [part.shape[1] for part in parts] == [3 * width for width in MEMBER.widths[-2:]] * 4
    torch.testing.assert_close(parts[6:], parts[2:4])


@torch.no_grad()
def test_the_count_of_operations_is_torchs():
    params = BestParams(members=["a", "a2"], turns={"a2": [0, 2]}, views=["whole", "up_left"])
    ensemble = BestNetwork(params, [[4, 6, 8, 10], [3, 5, 7, 9]]).stem.eval()
    with FlopCounterMode(display=False) as counter:
        ensemble.maps(torch.zeros(1, 20, 20, 3))
    assert ensemble.operations(20) == counter.get_total_flops()


@pytest.mark.parametrize("prior", [0, 4])
def test_the_ridge_head_is_ridge_regression_on_centred_unit_features(prior):
    features, labels = torch.randn(1, 9, 7) + 2, torch.tensor([[0, 1, 2, 0, 1, 2]])
    head = head_of(BestParams(members=["a"], ridge=2.0, centre_prior=prior))
    centre = torch.cat([features[0, :6], torch.zeros(prior, 7)]).mean(0)
    support, query = F.normalize(features[0] - centre).split(6)
    solved = Ridge(2.0, fit_intercept=False).fit(support, F.one_hot(labels[0]))
    found = head(features[:, :6], labels, features[:, 6:], 3)[0].detach()
    np.testing.assert_allclose(found, solved.predict(query), atol=1e-5)
