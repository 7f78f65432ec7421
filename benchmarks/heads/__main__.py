"""`python -m benchmarks.heads {accuracy,agreement,speed} [HEAD…]`, from the project's root."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor

from benchmarks.heads.peers import PAIRS, labels_of
from benchmarks.heads.tasks import WAY, Batch, batches, features
from shotlab import heads
from shotlab.core.memory import keep_freed_memory
from shotlab.heads import HEADS
from shotlab.pipeline.run.failures import plain_errors
from shotlab.report.statistics import estimate

SHOTS = (1, 5)
Labeller = Callable[[Batch], Tensor]


def ours(name: str, **options: object) -> Labeller:
    head = heads.get(name, **options)
    return torch.no_grad()(lambda batch: head(*batch[:3], way=WAY).argmax(2))


def accuracy(name: str, points: Tensor, given: argparse.Namespace) -> dict[str, str]:
    head, row = ours(name), {}
    for shot in SHOTS:
        right = [head(batch) == batch.answers for batch in batches(points, shot, given.episodes)]
        found = estimate(100 * torch.cat(right).double().mean(1).numpy()[None])
        row[f"{shot}-shot"] = f"{found.mean:.2f} ± {found.ci95:.2f}"
    return row


def agreement(name: str, points: Tensor, given: argparse.Namespace) -> dict[str, str]:
    """With the peer's settings, and with our own defaults."""
    pair, row = PAIRS[name], {}
    for shot in SHOTS:
        (batch,) = batches(points, shot, given.sample, given.sample)
        theirs = labels_of(pair.peer(), batch)
        for title, options in {"same settings": pair.options, "our defaults": {}}.items():
            same = ours(name, **options)(batch) == theirs
            row[f"{shot}-shot, {title}"] = f"{100 * same.double().mean():.2f}"
    return row


def speed(name: str, points: Tensor, given: argparse.Namespace) -> dict[str, str]:
    """The two take turns. In each batch the peer labels its share of `sample`, scaled up."""
    pair, row = PAIRS[name], {}
    sides = ours(name, **pair.options), partial(labels_of, pair.peer())
    share = min(given.sample / given.episodes, 1)
    for shot in SHOTS:
        seconds = np.zeros(2)
        for side in sides:  # To warm up.
            side(next(batches(points, shot, 5)))
        for batch in batches(points, shot, given.episodes):
            part = Batch(*(tensor[: max(round(share * len(tensor)), 1)] for tensor in batch))
            for number, (side, task) in enumerate(zip(sides, (batch, part), strict=True)):
                started = time.perf_counter()
                side(task)
                elapsed = time.perf_counter() - started
                seconds[number] += elapsed * len(batch.query) / len(task.query)
        row[f"{shot}-shot: ours (s)"], row[f"{shot}-shot: easyfsl (s)"] = (
            f"{s:.2f}" for s in seconds
        )
        row[f"{shot}-shot: ratio"] = f"{seconds[1] / seconds[0]:.1f}×"
    return row


TABLES = {
    "accuracy": (accuracy, list(HEADS)),
    "agreement": (agreement, list(PAIRS)),
    "speed": (speed, [name for name, pair in PAIRS.items() if pair.iterative]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("heads", nargs="*")
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--sample", type=int, default=200, help="The episodes that easyfsl gets.")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    given = parser.parse_args()
    measure, names = TABLES[given.table]
    if unknown := set(given.heads) - set(names):
        parser.error(f"this table has no {min(unknown)}; choose from {', '.join(names)}")
    if measure is not accuracy and not find_spec("easyfsl"):
        print(f"Skipping {given.table}, which needs easyfsl. `make benchmark` installs it.")
        return
    keep_freed_memory()  # As the stages do. The peer shares the process, and so the setting.
    points = features(given.raw)
    rows = [{"Head": f"`{name}`"} | measure(name, points, given) for name in given.heads or names]
    print(f"torch {torch.__version__}, {torch.get_num_threads()} thread(s)\n")
    print(tabulate(rows, "keys", "pipe", disable_numparse=True))


if __name__ == "__main__":
    with plain_errors():
        main()
