from functools import partial

import numpy as np
import pytest
import torch
from helpers import PRETRAIN, SEARCH, assert_identical, blobs, changed_keys, snapshot

from shotlab.core.hashing import derive_seed
from shotlab.methods.metadapt.bilevel import _look_ahead, first_order, second_order
from shotlab.methods.metadapt.features import StemFeatures, Tasks
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.search import BlockAndHead, SearchJob
from shotlab.models.loading import load_model
from shotlab.models.network import PretrainedNetwork
from shotlab.training.loop import Session, train
from shotlab.training.schedules import descend, sgd
from shotlab.training.team import MicroBatches, Team


def random_tasks():
    labels = torch.arange(3).repeat_interleave(2)[None]
    support, query = torch.randn(2, 1, 6, 6, 4, 4, dtype=torch.float64)
    return Tasks(support, labels, query, labels, 3)


def test_the_second_order_step_agrees_with_autograd():
    network = SearchedNetwork(
        PRETRAIN.changed({"head": "prototypes", "backbone.dropout": 0.0}), SEARCH
    ).double()
    top, alpha, lr = BlockAndHead(network.block, network.head), network.block.alpha, 0.3
    alpha.data.normal_()
    w = list(top.weights().values())
    optimizer = sgd(w, SEARCH)
    descend(optimizer, top(random_tasks())[0], lr)  # so that there is momentum
    both, batch = [random_tasks(), random_tasks()], MicroBatches(top, Team(), 1, 1)
    w_loss, alpha_loss = (partial(top.pure_loss, tasks) for tasks in both)
    of_w_loss, of_alpha_loss = (top.gradient(tasks, batch, 0) for tasks in both)

    gradients = torch.autograd.grad(w_loss(w, alpha), w, create_graph=True)
    ahead = [
        x - lr * (0.9 * optimizer.state[x]["momentum_buffer"] + g + 5e-4 * x)
        for x, g in zip(w, gradients, strict=True)
    ]
    (exact,) = torch.autograd.grad(alpha_loss(ahead, alpha), alpha)

    for x, gradient in zip(w, gradients, strict=True):
        x.grad = gradient.detach()
    approximate = second_order(of_w_loss, of_alpha_loss, optimizer, alpha, lr, radius=1e-6)
    torch.testing.assert_close(approximate, exact, rtol=1e-5, atol=1e-9)
    without_the_correction = first_order(of_alpha_loss, ahead, alpha)
    assert (without_the_correction - exact).norm() > 0.01 * exact.norm()


@pytest.mark.parametrize("update", ["first_order", "second_order"])
def test_the_alpha_step_leaves_w_momentum_and_statistics_alone(features, update):
    job = SearchJob(features, SEARCH.changed({"alpha_update": update}), 0)
    job.step(0)
    before = snapshot(job.model), snapshot(job.w_optimizer)["state"]
    gradient = job.alpha_gradient(features.tasks(job.w_fold, SEARCH.episode, 2, 0), 1)
    assert gradient.abs().min() > 0
    assert_identical((job.model.state_dict(), job.w_optimizer.state_dict()["state"]), before)


@pytest.mark.parametrize("parts", [1, 2])
def test_w_takes_the_step_that_alpha_looked_ahead_by_under_the_same_noise(features, parts):
    params = SEARCH.changed({"block.mixing": "gumbel", "micro_batches": parts})
    job = SearchJob(features, params, 0)
    w, alpha_gradient = list(job.model.weights().values()), job.alpha_gradient

    def checked(tasks, step):
        of_w_loss = job.model.gradient(tasks, job.batch, derive_seed(0, "w noise", step))
        torch.testing.assert_close(of_w_loss(w, job.alpha.detach()), [x.grad for x in w])
        ahead[:] = _look_ahead(job.w_optimizer, params.lr)
        return alpha_gradient(tasks, step)

    job.alpha_gradient, ahead = checked, []
    for step in range(2):
        job.step(step)
        torch.testing.assert_close(w, ahead)


def test_both_sides_of_the_finite_difference_see_the_same_noise(features):
    job = SearchJob(features, SEARCH.changed({"block.mixing": "gumbel"}), 0)
    tasks, w = features.tasks(job.w_fold, SEARCH.episode, 2, 0), list(job.model.weights().values())
    one, other = (job.model.train().gradient(tasks, job.batch, seed) for seed in (1, 2))
    first, again, different = (first_order(of, w, job.alpha).tolist() for of in (one, one, other))
    assert first == again != different


def test_w_and_alpha_learn_from_disjoint_halves_of_each_class(features):
    job = SearchJob(features, SEARCH, 0)
    for rows, w_rows, alpha_rows in zip(features.classes, job.w_fold, job.alpha_fold, strict=True):
        assert len(w_rows) == len(alpha_rows)
        assert sorted([*w_rows, *alpha_rows]) == list(rows)


def test_the_search_trains_the_block_and_leaves_the_stem_frozen(features):
    job = SearchJob(features, SEARCH, 0)
    before = snapshot(job.network)
    train(job, Session())
    changed = changed_keys(before, job.network.state_dict())
    assert changed == {name for name in before if not name.startswith("stem.")}
    assert_identical(job.network.stem.state_dict(), features.pretrained.stem.state_dict())


def test_a_transferred_alpha_stays_fixed(features):
    alpha = torch.randn(6, 9)
    job = SearchJob(features, SEARCH.changed({"alpha_update": "none"}), 0, alpha)
    train(job, Session())
    assert torch.equal(job.network.block.alpha, alpha)


def test_the_continued_control_starts_as_the_pretrained_network(features):
    control = {"block.kind": "residual", "alpha_update": "none", "warm_start": True}
    job = SearchJob(features, SEARCH.changed(control), 0)
    assert_identical(job.network.state_dict(), features.pretrained.state_dict())


def test_cached_features_are_the_stems_own(pretrained, validation, tmp_path):
    plain = PretrainedNetwork(
        PRETRAIN.changed({"augment": {"crop_padding": 0, "jitter": 0.0, "flip": False}})
    )
    plain.load_state_dict(pretrained.state_dict())
    images = blobs()
    features = StemFeatures(plain, images, validation, 1, tmp_path / "cache.npy")
    one_image_each = [rows[:1].repeat(4) for rows in images.rows[:3]]
    tasks = features.tasks(one_image_each, SEARCH.episode, 1, 0)
    expected = pretrained.stem(torch.tensor(images.images[[rows[0] for rows in one_image_each]]))
    distances = torch.cdist(tasks.support[0, ::2].flatten(1), expected.flatten(1))
    assert (distances.min(0).values < 1e-3 * expected.flatten(1).norm(dim=1)).all()


def test_what_a_killed_process_wrote_of_the_cache_is_deleted(pretrained, validation, tmp_path):
    (left := tmp_path / ".cache.npy.1.partial").touch()
    StemFeatures(pretrained, blobs(), validation, 1, tmp_path / "cache.npy")
    assert not left.exists()


def test_the_views_of_an_image_differ(features):
    assert not np.array_equal(features.train[0], features.train[1])


def test_a_saved_network_loads_as_it_was(features, tmp_path):
    job = SearchJob(features, SEARCH.changed({"block.width": 10}), 0)
    train(job, Session())
    job.network.save(tmp_path / "model", "fingerprint")
    loaded = load_model(tmp_path / "model")
    assert loaded.search == job.params
    assert_identical(loaded.state_dict(), job.network.state_dict())
