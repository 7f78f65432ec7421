"""Time and memory at ten times the images, and at ten times the episodes."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from benchmarks.speed.setting import (
    EVALUATE,
    HARDWARE,
    PRETRAIN,
    images,
    in_turns,
    seconds,
    validation,
)
from shotlab.core.memory import keep_freed_memory
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.protocol import Benchmark
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.models.network import PretrainedNetwork
from shotlab.training.pretrain import PretrainJob

EPISODES = 500


def pretraining(data: ImageSet, _: int) -> float:
    job = PretrainJob(data, validation(), PRETRAIN, 0)
    return in_turns(lambda: job.step(0), rounds=7)[0]


def caching(data: ImageSet, _: int) -> float:
    network, episodes = PretrainedNetwork(PRETRAIN), validation()
    with tempfile.TemporaryDirectory() as folder:
        return seconds(lambda: StemFeatures(network, data, episodes, 1, Path(folder, "cache")))


def evaluating(data: ImageSet, episodes: int) -> float:
    learner = HARDWARE.place(PretrainedNetwork(PRETRAIN)).eval()
    shapes = [EVALUATE.shape(5)]
    return seconds(lambda: Benchmark(data, 0, HARDWARE).accuracies(learner, shapes, episodes))


def measured(work, file: Path, episodes: int) -> tuple[float, float]:
    """Seconds, and the megabytes at the peak beyond what the imports took."""
    keep_freed_memory()
    before = psutil.Process().memory_info().rss / 1024
    taken = work(ImageSet.load(file), episodes)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return taken, (int(status["VmHWM"].split()[0]) - before) / 1024


def rows() -> Iterator[str]:
    cases = {
        "A pre-training step, on 1,200 and 12,000 images": (pretraining, (60, 0), (600, 0)),
        "Caching the stem's features of 1,200 and 12,000 images": (caching, (60, 0), (600, 0)),
        "Evaluating on 1,200 and 12,000 images": (evaluating, (60, EPISODES), (600, EPISODES)),
        "Evaluating 500 and 5,000 episodes": (evaluating, (60, EPISODES), (60, 10 * EPISODES)),
    }
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for each in (60, 600):
            images(20, each).save(Path(folder, str(each)), dataset="", fingerprint="")
        for name, (work, *sizes) in cases.items():
            (time, memory), (longer, more) = (
                fresh.submit(measured, work, Path(folder, str(each)), episodes).result()
                for each, episodes in sizes
            )
            yield f"{name}: {time:.2f} and {longer:.2f} s, {memory:.0f} and {more:.0f} MB."
