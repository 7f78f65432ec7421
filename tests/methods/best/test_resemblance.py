import pytest
import torch
from helpers import MEMBER, VALIDATION, assert_identical, blobs
from torch.nn import functional as F

from shotlab.methods.best.member import Member
from shotlab.methods.best.network import LAST, ensemble_of
from shotlab.methods.best.params import BestParams, MuonParams, ResemblanceParams
from shotlab.methods.best.readout import Resemblance
from shotlab.methods.best.student import SingleJob
from shotlab.models.loading import load_model
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.validation import Validation

SMALL = ResemblanceParams(weight=0.5, width=32, steps=60)
PARAMS = BestParams(members=["a", "b"], turns={"a": [0, 1]}, resemblance=SMALL)


@pytest.fixture
def members():
    return {"a": Member(MEMBER), "b": Member(MEMBER.changed({"widths": [3, 5, 7, 9]}))}


def test_it_learns_to_bring_together_images_that_no_linear_readout_could():
    rows = torch.randn(2000, 4)
    labels = (rows[:, 0] * rows[:, 1] > 0).long()

    def gap(steps):
        resemblance = Resemblance(4, SMALL.changed({"steps": steps}), 2.0).eval()
        resemblance.learn(rows[200:], labels[200:], 0)
        resemblance.centre(rows[200:, :, None, None])
        vectors, same = resemblance(rows[:200, :, None, None]), labels[:200] == labels[:200, None]
        cosines = vectors @ vectors.T
        return cosines[same].mean() - cosines[~same].mean()

    assert gap(1) < 0.1
    assert gap(150) > 0.4


@torch.no_grad()
def test_it_is_joined_at_its_weight_and_leaves_the_rest_of_the_vector_alone(members):
    data = blobs(per_class=4)
    plain, joined = (
        ensemble_of(members, params, data, Hardware())(torch.tensor(data.images)).flatten(1)
        for params in (PARAMS.changed({"resemblance": None}), PARAMS)
    )
    rest, own = joined.split([plain.shape[1], SMALL.width], 1)
    assert_identical(rest, plain)
    torch.testing.assert_close(own.square().sum(1), SMALL.weight * plain.square().sum(1))


@torch.no_grad()
def test_it_learns_from_the_last_stage_of_the_first_reading(members):
    data, params = blobs(per_class=4, size=32), PARAMS.changed({"turns.a": [1, 0], "mirror": False})
    ensemble, images = (
        ensemble_of(members, params, data, Hardware()).stem,
        torch.tensor(data.images),
    )
    read = ensemble.maps(images).split(ensemble.channels, 1)[LAST]
    torch.testing.assert_close(ensemble.first_means(images), read.mean((2, 3)))


def test_what_it_learns_depends_on_the_seed_and_not_on_the_other_members(members):
    def learnt(names, seed):
        params = PARAMS.changed({"members": names, "resemblance.steps": 3})
        ensemble = ensemble_of(members, params, blobs(per_class=4), Hardware(), seed).stem
        return ensemble.resemblance.hidden[1].weight

    assert_identical(learnt(["a"], 1), learnt(["a", "b"], 1))
    assert not learnt(["a"], 1).equal(learnt(["a"], 2))


@torch.no_grad()
def test_it_is_stored_and_sees_each_image_by_itself(members, tmp_path):
    data = blobs(per_class=4)
    network, images = ensemble_of(members, PARAMS, data, Hardware()), torch.tensor(data.images)
    network.save(path := tmp_path / "model.safetensors", "")
    found = load_model(path)(images[:1])
    torch.testing.assert_close(found, network(images)[:1], rtol=0, atol=1e-3)


def test_a_student_starts_with_its_teachers_and_goes_on_learning_it(members):
    data, params = blobs(size=32), PARAMS.changed({"mirror": False})
    teacher, images = ensemble_of(members, params, data, Hardware()), torch.tensor(data.images)
    lesson = MuonParams(steps=10, batch_size=32, augment={"crop_padding": 0, "jitter": 0.0})
    job = SingleJob(teacher, data, Validation(blobs(seed=1), VALIDATION, Hardware()), lesson, 0)
    student, wanted = job.network.eval().stem, teacher.stem.parts(images)[-1]
    found = student.parts(images)[-1]
    torch.testing.assert_close(F.normalize(found), F.normalize(wanted), rtol=0, atol=1e-3)
    torch.testing.assert_close(job.targets[:, -SMALL.width :], wanted.half())

    from_b = student.resemblance.hidden[1].weight[:, MEMBER.widths[-1] :]
    assert not from_b.any()
    train(job, Session(keep_last=True))
    assert from_b.any()
