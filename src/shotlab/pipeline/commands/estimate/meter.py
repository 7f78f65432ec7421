"""Timing a few calls, and the memory that they take."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median

import numpy as np
import psutil
import torch

from shotlab.core.memory import release_freed_memory
from shotlab.data.imageset import ImageSet
from shotlab.training.device import Hardware
from shotlab.training.loop import Job

SECONDS_EACH, MOST_CALLS = 1.0, 20
FEW = 2  # Episodes that are timed, where each is slow.


@dataclass
class Cost:
    """Of all `runs` of one stage. `memory` is a run's peak bytes, with `held` for real data."""

    stage: str
    dataset: str
    runs: int = 1
    seconds: float = 0.0
    memory: int = 0
    held: int = 0


@dataclass
class Meter:
    hardware: Hardware
    costs: list[Cost] = field(default_factory=list)

    def seconds(self, call: Callable[[], object]) -> float:
        """The first call warms up, and counts only if it is slow anyway."""
        times: list[float] = []
        while len(times) < MOST_CALLS and sum(times[1:]) < SECONDS_EACH and sum(times) < 10:
            started = time.perf_counter()
            call()
            if self.hardware.device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - started)
        return median(times[1:] or times)

    def training(self, job: Job, validation_scale: float) -> Callable[[int, int], float]:
        """The seconds for any steps and validation interval. The scale is to a real validation."""
        step = self.seconds(lambda: job.step(0))
        validation = validation_scale * self.seconds(job.validate)
        return lambda steps, every: steps * step + (1 + -(-steps // every)) * validation

    @contextmanager
    def stage(self, name: str, dataset: str, runs: int, held: int = 0) -> Iterator[Cost]:
        """The block sets one run's seconds."""
        cost, done = Cost(name, dataset, runs, held=held), threading.Event()

        def watch() -> None:
            while True:
                cost.memory = max(cost.memory, psutil.Process().memory_info().rss)
                if done.wait(0.02):
                    return

        release_freed_memory()
        if self.hardware.device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        (watcher := threading.Thread(target=watch)).start()
        try:
            yield cost
        finally:
            done.set()
            watcher.join()
        if self.hardware.device == "cuda":
            cost.memory = torch.cuda.max_memory_allocated()
        cost.memory += cost.held
        cost.seconds *= runs
        self.costs.append(cost)


def made_up(counts: Mapping[str, int], size: int) -> ImageSet:
    shape = (sum(counts.values()), size, size, 3)
    return ImageSet(
        np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), dict(counts)
    )
