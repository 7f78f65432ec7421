"""The compiled meta-learner, against the plain one under autograd."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

import pytest
import torch
from torch.nn import functional as F

from shotlab.data.imageset import ImageSet
from shotlab.errors import ShotlabError
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.compiled import learner as compiled
from shotlab.methods.bsmall.compiled.learner import CompiledLearner
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.learners import AdaptedLearner, CompiledAdaptedLearner
from shotlab.methods.bsmall.maml import MetaLearner, Tasks
from shotlab.methods.bsmall.networks import build
from shotlab.methods.bsmall.params import Architecture, ClassificationParams
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.methods.bsmall.variational import (
    Prunable,
    make_variational,
    prunable_layers,
    replace_layers,
)
from shotlab.models.learner import Support
from shotlab.models.native.library import library
from shotlab.training.device import Hardware

WIDTH, WAY = 16, 3
TABLE = torch.randn(1 << 20, generator=torch.Generator().manual_seed(1))


def network(architecture, kind):
    torch.manual_seed(0)
    model = build(architecture, 0.3 * (kind == "dropout"))
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data.normal_(0.3, 0.7)  # Some of batch norm's scales are negative.
    if kind == "variational":
        make_variational(model, -3.5)
    if kind == "pruned":
        replace_layers(model, Prunable)
    for layer in prunable_layers(model).values():
        layer.alive.bernoulli_(0.8)
    return model


def image_tasks(side, tasks=2):
    support, query = (torch.randint(256, (tasks, n, side, side, 3)).byte() for n in (WAY, 5))
    return Tasks(support, torch.arange(WAY).repeat(tasks, 1), query, torch.randint(WAY, (tasks, 5)))


def share_noise(monkeypatch, plain):
    """Every pass of either network takes its noise from the start of one table."""
    used = [0]

    def take(shape):
        used[0] += shape.numel()
        return TABLE[used[0] - shape.numel() : used[0]].view(shape).double()

    def randn(shape, **_):
        if len(shape) < 4:
            return take(shape)
        images, side, _, width = shape  # Maps take theirs in whole tiles of 4×4.
        across = -(-side // 4)
        tiles = take(torch.Size([images, across, across, 4, 4, width])).transpose(2, 3)
        return tiles.reshape(images, 4 * across, 4 * across, width)[:, :side, :side]

    def dropout(x, share, training):
        if not share:
            return x
        kept = take(x.movedim(1, -1).shape) > NormalDist().inv_cdf(share)
        return x * kept.movedim(-1, 1) / (1 - share)

    plain.register_forward_pre_hook(lambda *_: used.__setitem__(0, 0))
    monkeypatch.setattr(torch, "randn", randn)
    monkeypatch.setattr(F, "dropout", dropout)
    monkeypatch.setattr(compiled, "normals", lambda _, *passes: (TABLE, torch.zeros(passes).long()))


def outcome(learner, tasks, kl_weight):
    loss, outputs = learner.meta_loss(tasks, kl_weight)
    return loss, outputs, *torch.autograd.grad(loss, list(learner.model.parameters()))


def assert_alike(ours, theirs, within):
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() <= within * other.norm()


@pytest.mark.parametrize(
    ("kind", "side", "steps", "first_order"),
    [
        ("plain", 16, 1, False),
        ("plain", 27, 2, False),  # Odd sides, and tiles that hang over the edge.
        ("plain", 16, 2, True),
        ("dropout", 24, 1, False),
        ("pruned", 24, 1, False),
        ("variational", 27, 2, False),
        ("variational", 16, 2, True),
    ],
)
def test_the_compiled_meta_gradient_is_autograds(monkeypatch, kind, side, steps, first_order):
    model = network(Architecture(kind="conv4", width=WIDTH, outputs=WAY, size=side), kind)
    tasks, kl_weight = image_tasks(side), 1e-3 * (kind == "variational")
    plain = MetaLearner(copy.deepcopy(model).double(), F.cross_entropy, steps, 0.05, first_order)
    share_noise(monkeypatch, plain.model)
    exact = tasks._replace(support=tasks.support.double(), query=tasks.query.double())
    ours = outcome(
        CompiledLearner(model, F.cross_entropy, steps, 0.05, first_order), tasks, kl_weight
    )
    assert_alike(ours, outcome(plain, exact, kl_weight), 1e-3)
    with pytest.raises(AssertionError):  # The second-order term is large enough to be seen.
        assert_alike(
            ours, outcome(replace(plain, first_order=not first_order), exact, kl_weight), 1e-2
        )


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "-U__AVX__ -U__AVX512F__", "-D__AVX512F__"])
def test_so_is_that_of_the_papers_network_with_vectors_of_each_size(monkeypatch, flags):
    """Without AVX-512, the last flag has the compiler make its 16 lanes of shorter vectors."""
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX') or 'c++'} {flags}")
    monkeypatch.setattr(compiled, "library", library.__wrapped__)
    model = network(Architecture(kind="conv4", width=32, outputs=WAY, size=32), "variational")
    tasks, settings = image_tasks(32, tasks=1), (F.cross_entropy, 5, 0.01)
    plain = MetaLearner(copy.deepcopy(model).double(), *settings)
    share_noise(monkeypatch, plain.model)
    exact = tasks._replace(support=tasks.support.double(), query=tasks.query.double())
    ours = outcome(CompiledLearner(model, *settings), tasks, 1e-3)
    assert_alike(ours, outcome(plain, exact, 1e-3), 1e-3)


@pytest.mark.parametrize("kind", ["plain", "pruned", "variational"])
@pytest.mark.parametrize("first_order", [False, True])
def test_so_is_that_of_the_regression(monkeypatch, kind, first_order):
    model, tasks = (
        network(Architecture(kind="mlp", width=24), kind),
        Tasks(*torch.randn(4, 3, 5, 1)),
    )
    if kind == "variational":  # From zero to beyond the other end of log α's clamp.
        model[2].weight.data[0] = torch.cat([torch.zeros(1), torch.logspace(-7, 0.8, 23)])
    settings, kl_weight = (F.mse_loss, 2, 0.005, first_order), 0.01 * (kind == "variational")
    plain = MetaLearner(copy.deepcopy(model).double(), *settings)
    share_noise(monkeypatch, plain.model)
    exact = outcome(plain, Tasks(*(part.double() for part in tasks)), kl_weight)
    assert_alike(outcome(CompiledLearner(model, *settings), tasks, kl_weight), exact, 1e-3)


def test_a_compiled_job_ends_with_the_plain_ones_weights():
    rows = torch.randint(256, (40, 16, 16, 3), generator=torch.Generator().manual_seed(0))
    images = ImageSet(rows.byte().numpy(), dict.fromkeys("abcde", 8))
    plain = ClassificationParams(
        steps=3, validate_every=3, tasks_per_step=2, inner_steps=1, width=WIDTH, queries=2
    )
    moves = []
    for params in (plain.changed({"compiled": True}), plain):
        job = MetaJob(Classification(images, images, params, Hardware()), None, 0)
        before = copy.deepcopy([*job.model.parameters()])
        for step in range(3):
            job.step(step)
        moves.append([new - old for new, old in zip(job.model.parameters(), before, strict=True)])
    assert_alike(*moves, 0.02)


@pytest.mark.parametrize("transductive", [False, True])
def test_a_compiled_model_adapts_and_scores_as_the_plain_one(transductive):
    architecture = Architecture(kind="conv4", width=WIDTH, outputs=WAY, size=24)
    model, tasks = (
        SparseModel.of(network(architecture, "pruned"), architecture, 3, 0.05),
        image_tasks(24),
    )
    support = Support(tasks.support, tasks.support_targets, WAY)
    ours, theirs = (
        kind(model, transductive=transductive).fit(support)(tasks.query)
        for kind in (CompiledAdaptedLearner, AdaptedLearner)
    )
    assert_alike(ours, theirs, 1e-3)


def test_the_compiled_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    model = network(Architecture(kind="conv4", width=WIDTH, outputs=WAY, size=16), "variational")
    learner = CompiledLearner(model, F.cross_entropy, 1, 0.05)
    tasks, found = image_tasks(16, tasks=3), []
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        torch.manual_seed(0)
        found.append(outcome(learner, tasks, 1e-3))
    assert_alike(*found, 0)


def test_each_task_and_each_pass_gets_standard_normal_noise_of_its_own():
    torch.manual_seed(0)
    table, starts = compiled.normals(count := 1_500_000, 2, 2)
    draws = torch.stack([table[start : start + count] for start in starts.flatten()])
    torch.testing.assert_close(draws.cov(), torch.eye(4), atol=0.005, rtol=0)
    assert draws.mean().abs() < 0.005


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_compiler_the_error_says_what_to_do(monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(ShotlabError, match=f"(?s){compiler}.*compiled to false"):
        library(Path(compiled.__file__).with_name("conv4.cpp"), 48)
