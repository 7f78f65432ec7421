"""The images that `shotlab suggest` picks, beside as many at random.

A draw splits each class: PILE of it is the unlabelled pile, and the rest is scored, by balanced
accuracy. A class that got no label counts as wrong. Each ± is a 95% interval over draws.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from classifier_images import SOURCES
from classifier_sets import Pool, real_pools, report

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.layered.choosing import first_images, next_images
from shotlab.classifier.layered.mixing import cross_validate, fit_mix

DRAWS, PILE, SEED = 20, 0.6, 100


def chosen_next(pool: Pool, known: np.ndarray, pile: np.ndarray, count: int) -> np.ndarray:
    """What `suggest --model` adds to the `known` images."""
    classes, labels = np.unique(pool.labels[known], return_inverse=True)
    data, sizes = Labelled(labels, np.arange(len(known)), len(classes)), pool.reader.sizes
    support, left = pool.features[known], np.setdiff1d(pile, known)
    scale, mix = cross_validate(support, sizes, data)[0], fit_mix(support, sizes, data)
    logits = scale * mix.logits(pool.features[left], sizes)
    doubt = 1 - logits.softmax(1).amax(1) + (len(classes) == 1)
    return np.r_[
        known, left[next_images(pool.features[left], doubt, support, mix[:2], sizes, count)]
    ]


def draws(pool: Pool) -> Iterator[dict[str, float]]:
    generator, way = np.random.default_rng(SEED), len(pool.classes)
    for _ in range(DRAWS):
        by_class = [generator.permutation(np.flatnonzero(pool.labels == k)) for k in pool.numbers]
        pile = np.concatenate([own[: round(PILE * len(own))] for own in by_class])
        pile, rest = generator.permutation(pile), np.setdiff1d(np.arange(len(pool.labels)), pile)
        first, row = pile[first_images(pool.features[pile], pool.reader.sizes, 5 * way)], {}
        for times in (1, 5):
            row[f"{times}×: random"] = random = pool.accuracy(pile[: times * way], rest)
            row[f"{times}×: gain"] = pool.accuracy(first[: times * way], rest) - random
        after = chosen_next(pool, first[: 2 * way], pile, 3 * way)
        yield row | {"2×, then 3× with the model: gain": pool.accuracy(after, rest) - random}


def main() -> None:
    found = {name: pd.DataFrame(draws(pool)) for name, pool in real_pools(SOURCES)}
    report("As many labels as classes (1×), and five times as many", found)


if __name__ == "__main__":
    main()
