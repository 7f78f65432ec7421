"""Tiny data and parameters that the tests share."""

import copy
import multiprocessing

import numpy as np
import torch

from shotlab.data.imageset import ImageSet
from shotlab.data.params import ValidationParams
from shotlab.methods.best.params import MemberParams
from shotlab.methods.bsmall.params import DropoutParams, MetaParams
from shotlab.methods.metadapt.params import ControllerParams, SearchParams
from shotlab.training.pretrain_params import PretrainParams

EPISODE = {"way": 3, "shot": 2, "queries": 2}
PRETRAIN = PretrainParams.model_validate(
    {
        "steps": 6,
        "validate_every": 3,
        "lr": 0.05,
        "backbone": {"widths": [4, 4, 6, 8], "drop_block_ramp": 2},
        "episode": EPISODE,
        "episodes_per_step": 2,
        "batch_size": 16,
    }
)
SEARCH = SearchParams.model_validate(
    {"steps": 4, "validate_every": 2, "lr": 0.05, "episode": EPISODE, "episodes_per_step": 2}
)
CONTROL = ControllerParams(
    steps=4,
    validate_every=2,
    lr=0.5,
    way=3,
    shots=[1, 2],
    queries=2,
    episodes_per_step=2,
    bottleneck=4,
    validation_episodes=4,
)
MEMBER = MemberParams(
    steps=6, validate_every=3, batch_size=16, widths=[4, 4, 6, 8], classifier_hidden=8, turned=0.5
)
VALIDATION = ValidationParams(episodes=6, way=3, shots=[1, 2], queries=3)
META = MetaParams(
    steps=6,
    validate_every=3,
    validation_tasks=5,
    tasks_per_step=2,
    lr=0.01,
    inner_steps=1,
    test_steps=3,
    width=8,
    shot=5,
    queries=5,
)
DROPOUT = DropoutParams(kl_weight=1e-4, log_sigma=-6.0, log_sigma_lr=0.01)


def blobs(classes=6, per_class=12, size=32, seed=0):
    """Each class is a coarse random pattern under noise."""
    rng = np.random.default_rng(seed)
    patterns = rng.uniform(60, 200, (classes, 1, 4, 4, 3)).repeat(size // 4, 2).repeat(size // 4, 3)
    images = patterns + rng.normal(0, 60, (classes, per_class, size, size, 3))
    images = images.clip(0, 255).astype(np.uint8)
    return ImageSet.from_classes({f"class {n}": list(group) for n, group in enumerate(images)})


def in_processes(function, count, *arguments):
    """Run `function(rank, *arguments)` in so many processes, which share one import of torch."""
    multiprocessing.set_forkserver_preload(["torch._dynamo", "shotlab.methods.bsmall.sensors"])
    torch.multiprocessing.start_processes(function, arguments, count, start_method="forkserver")


def snapshot(stateful):
    return copy.deepcopy(stateful.state_dict())


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def assert_agree(found, expected, share=1e-4):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).double().norm() <= share * theirs.double().norm()


def changed_keys(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}
