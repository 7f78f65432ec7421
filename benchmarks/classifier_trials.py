"""Two ways to get more from the labelled images: their poses, and unlabelled images.

    python benchmarks/classifier_trials.py [default | fast]

The argument is the model that reads the poses. Each trial has a few settings. For each set, the
setting with the best mean on the other sets is scored, as a gain in balanced accuracy over the
plain head in the same draws. A trial wins if it gains MARGIN and costs no set more than MOST_LOSS.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from classifier_images import SOURCES
from classifier_sets import Pool, balanced, real_images, real_pools, report
from torch import Tensor

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.layered.mixing import Mix, fit_mix
from shotlab.inputs.batches import squares

DRAWS, SHOTS, SEED, MARGIN, MOST_LOSS = 20, (1, 5), 100, 0.5, 1.5
# The labelled images are drawn from so many of each class, which are read in eight poses.
POSED = 7
# A pose is used if the plain head gives this share of the images in that pose their own label.
AGREEMENTS = (0, 0.8, 0.95)
# This share of the unlabelled images that each class attracts, the surest, joins it.
SHARES = (0.25, 0.5, 0.8)


def fitted(pool: Pool, features: Tensor, labels: np.ndarray, groups: np.ndarray) -> Mix:
    return fit_mix(features, pool.reader.sizes, Labelled(labels, groups, len(pool.classes)))


def logits(pool: Pool, mix: Mix, features: Tensor) -> np.ndarray:
    return mix.logits(features, pool.reader.sizes).numpy()


def accuracy(pool: Pool, mix: Mix, rows: np.ndarray) -> float:
    truth = pool.labels[rows]
    return balanced(logits(pool, mix, pool.features[rows]).argmax(1) == truth, truth)


@torch.no_grad()
def with_poses(name: str, pool: Pool) -> Iterator[tuple[int, dict[float, float]]]:
    examples, reader = real_images(name), pool.reader
    rows, files = (
        np.stack([np.flatnonzero(labels == k)[:POSED] for k in pool.numbers])
        for labels in (pool.labels, examples.labels)
    )
    found = []
    for pixels in squares(name, [examples.sources[n] for n in files.flat], reader.resolution, 16):
        poses = [x.rot90(n, (1, 2)) for x in (pixels, pixels.flip(2)) for n in range(4)]
        found.append(torch.stack([reader(pose.contiguous())[0] for pose in poses[1:]]))
    posed = torch.cat([pool.features[rows.ravel()][None], torch.cat(found, 1)])
    generator, rest = np.random.default_rng(SEED), np.setdiff1d(np.arange(len(pool.labels)), rows)
    for shots in SHOTS * DRAWS:
        taken = generator.permuted(np.arange(rows.size).reshape(rows.shape), axis=1)[
            :, :shots
        ].ravel()
        labels, support = pool.labels[rows.flat[taken]], posed[:, taken]
        plain = accuracy(pool, mix := fitted(pool, support[0], labels, taken), rest)
        agreement = (logits(pool, mix, support).argmax(2) == labels).mean(1)
        by_count, gains = {1: plain}, {}
        for least in AGREEMENTS:
            used = np.union1d(np.flatnonzero(agreement >= least), [0])
            if (count := len(used)) not in by_count:
                both = np.tile([labels, taken], count)
                by_count[count] = accuracy(
                    pool, fitted(pool, support[used].flatten(0, 1), *both), rest
                )
            gains[least] = by_count[count] - plain
        yield shots, gains


def with_unlabelled(_: str, pool: Pool) -> Iterator[tuple[int, dict[float, float]]]:
    """Self-training. Half of the other images are the unlabelled ones, and half are scored."""
    generator = np.random.default_rng(SEED)
    for shots in SHOTS * DRAWS:
        taken, others = pool.draw(shots, generator)
        pile, rest = np.array_split(generator.permutation(others), 2)
        mix = fitted(pool, pool.features[taken], pool.labels[taken], taken)
        found, plain, gains = logits(pool, mix, pool.features[pile]), accuracy(pool, mix, rest), {}
        guesses, margins = found.argmax(1), np.diff(np.sort(found)[:, -2:])[:, 0]
        ranks = pd.Series(-margins).groupby(guesses).rank(pct=True).to_numpy()
        for share in SHARES:
            rows = np.r_[taken, pile[ranks <= share]]
            labels = np.r_[pool.labels[taken], guesses[ranks <= share]]
            gains[share] = (
                accuracy(pool, fitted(pool, pool.features[rows], labels, rows), rest) - plain
            )
        yield shots, gains


def judge(title: str, found: dict[str, list[tuple[int, dict[float, float]]]]) -> None:
    gains = {
        name: pd.DataFrame([g for _, g in own], [s for s, _ in own]) for name, own in found.items()
    }
    means = pd.DataFrame({name: own.mean() for name, own in gains.items()})
    print(f"\n{title}: the mean gain of each setting\n\n{means.round(1).to_markdown()}")
    chosen = {
        name: own[means.drop(columns=name).mean(axis=1).idxmax()] for name, own in gains.items()
    }
    by_shots = {
        name: pd.DataFrame({f"{shots} shot(s)": own[shots].to_numpy() for shots in SHOTS})
        for name, own in chosen.items()
    }
    report(f"{title}, with each set left out", by_shots)
    table = pd.DataFrame({name: own.mean() for name, own in by_shots.items()})
    wins = table.mean(axis=None) >= MARGIN and table.min(axis=None) >= -MOST_LOSS
    print(f"\nIt {'wins' if wins else 'does not win'}.")


def main(kind: str = "default") -> None:
    for title, trial, model in (
        ("Unlabelled images", with_unlabelled, "default"),
        ("Poses", with_poses, kind),
    ):
        judge(title, {name: list(trial(name, pool)) for name, pool in real_pools(SOURCES, model)})


if __name__ == "__main__":
    main(*sys.argv[1:])
