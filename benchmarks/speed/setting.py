"""What the benchmarks share: the profile, made-up images, and a fair clock."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from shotlab.core.lab import Lab
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.params import EvaluateParams
from shotlab.methods.metadapt.params import ControllerParams, SearchParams
from shotlab.training.device import Hardware
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.validation import Validation

ROOT = Path(__file__).parents[2]
LAB = Lab.read(ROOT / "profiles" / "laptop.yaml")
# The plain baselines train with SGD, and by one loss.
PLAIN = {"muon_lr": None, "stem_loss": 0.0, "classifier_layers": 1, "compiled": False}
PRETRAIN = LAB.section("pretrain", PretrainParams).changed(PLAIN | {"augment.jitter": 0.4})
SEARCH = LAB.section("search", SearchParams)
CONTROLLERS = LAB.section("controllers", ControllerParams).changed({"conditioned": False})
EVALUATE = LAB.section("evaluate", EvaluateParams)
HARDWARE = Hardware.pick(LAB.hardware.changed({"device": "cpu", "precision": "auto"}))


class Row(NamedTuple):
    """Two times in seconds. A peer that is not installed has none."""

    work: str
    beside: str
    ours: float
    theirs: float | None = None


def images(classes: int, each: int) -> ImageSet:
    """A pattern for each class, under noise, so that the SVM has something to solve."""
    generator = np.random.default_rng(0)
    pixels = generator.integers(160, size=(classes, each, 32, 32, 3), dtype=np.uint8)
    patterns = generator.integers(96, size=(classes, 1, 4, 4, 3), dtype=np.uint8)
    pixels += patterns.repeat(8, 2).repeat(8, 3)
    return ImageSet(pixels.reshape(-1, 32, 32, 3), {str(n): each for n in range(classes)})


def validation() -> Validation:
    return Validation(images(5, 20), LAB.validation, HARDWARE)


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turns(*calls: Callable[[], object], rounds: int) -> list[float]:
    """Each call's median after a warm-up. Taking turns evens out changes in load."""
    times = [[seconds(call) for call in calls] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*times[1:], strict=True)]
