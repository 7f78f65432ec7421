"""A second-order MAML step of B-SMALL's paper, beside `higher`."""

import copy
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from benchmarks.speed import plain
from benchmarks.speed.setting import (
    LAB,
    Row,
    images,
    in_turns,
)
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.section import BsmallParams
from shotlab.methods.bsmall.sinusoids import Sinusoids
from shotlab.training.device import Hardware

STEPS = 2


def conv4(ours: nn.Module) -> nn.Module:
    layers = zip(ours.convs, ours.norms, ours.pools, strict=True)
    blocks = [nn.Sequential(conv, norm, nn.ReLU(), pool) for conv, norm, pool in layers]
    return plain.plain(nn.Sequential(*blocks, nn.Flatten(), ours.classifier))


def with_higher(job: MetaJob, model: nn.Module, outer: torch.optim.Optimizer, prepare) -> Tensor:
    import higher

    params, criterion, losses = job.params, job.learner.criterion, []
    inner = torch.optim.SGD(model.parameters(), params.inner_lr)
    outer.zero_grad()
    for support, labels, query, truth in zip(*job.problem.tasks(0), strict=True):
        with higher.innerloop_ctx(model, inner, copy_initial_weights=False) as (adapted, steps):
            for _ in range(params.inner_steps):
                steps.step(criterion(adapted(prepare(support)), labels))
            losses.append(criterion(adapted(prepare(query)), truth))
            (losses[-1] / params.tasks_per_step).backward()
    outer.step()
    return torch.stack(losses).mean()


def rows() -> Iterator[Row]:
    data, bsmall = images(10, 30), LAB.section("bsmall", BsmallParams)

    def on_images(**changes) -> Classification:
        return Classification(data, data, bsmall.classification.changed(changes), Hardware())

    settings = {
        "Conv-4, compiled": on_images(),
        "Conv-4": on_images(compiled=False),
        "sinusoids": Sinusoids(bsmall.sinusoid.training, Hardware()),
    }
    for name, problem in settings.items():
        job, waves = MetaJob(problem, None, 0), isinstance(problem, Sinusoids)
        model = copy.deepcopy(job.model) if waves else conv4(job.model)
        prepare = nn.Identity() if waves else plain.scaled
        theirs = partial(with_higher, job, model, torch.optim.Adam(model.parameters()), prepare)
        sides = [partial(job.step, 0)]
        if find_spec("higher"):
            ours = job.learner.meta_loss(problem.tasks(0))[0]
            torch.testing.assert_close(ours, theirs(), rtol=1e-2, atol=0)
            sides.append(theirs)
        calls = (lambda side=side: [side() for _ in range(STEPS)] for side in sides)
        times = in_turns(*calls, rounds=9)
        yield Row(f"MAML step, {name}", "higher", *(one / STEPS for one in times))
    jobs = (MetaJob(on_images(), one, 0) for one in (bsmall.dropout.bsmall, None))
    times = in_turns(*(partial(job.step, 0) for job in jobs), rounds=25)
    yield Row("B-SMALL step, Conv-4, compiled", "Our MAML's", *times)
