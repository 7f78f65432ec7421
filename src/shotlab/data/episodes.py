"""Few-shot episodes as rows of an image set. Each is a function of a seed and its number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError


@dataclass(frozen=True)
class Episodes:
    """Row numbers, each (episodes, way · n), class after class.

    `extra` holds further images of the same classes, for upper bounds.
    """

    way: int
    support: np.ndarray
    query: np.ndarray
    extra: np.ndarray

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """The labels of `support`, `query` or `extra`, or of some episodes of them."""
        return np.tile(np.arange(self.way).repeat(rows.shape[1] // self.way), (len(rows), 1))


def sample_episodes(
    classes: Sequence[np.ndarray],
    shape: EpisodeShape,
    seed: int,
    numbers: Iterable[int],
    extra: int = 0,
) -> Episodes:
    """Draw the episodes with these `numbers` from `classes`, the rows that each class has.

    Asking for more episodes, or for `extra` images a class, changes no support and no query.
    """
    needed = shape.shot + shape.queries + extra
    drawn = []
    for number in numbers:
        generator = np.random.default_rng([seed, number])
        chosen = generator.choice(len(classes), shape.way, replace=False)
        drawn.append([generator.permutation(classes[index])[:needed] for index in chosen])
    parts = np.split(np.array(drawn), [shape.shot, shape.shot + shape.queries], axis=2)
    support, query, extras = (part.reshape(len(drawn), shape.way * part.shape[2]) for part in parts)
    return Episodes(shape.way, support, query, extras)


def check_possible(
    counts: Mapping[str, int], shape: EpisodeShape, *, where: str, names: str, extra: int = 0
) -> None:
    """Refuse a shape that classes of these sizes cannot fill. `names` are its parameters."""
    if len(counts) < shape.way:
        raise ShotlabError(
            f"There are {len(counts)} classes in {where}, and a {shape.way}-way episode needs "
            f"{shape.way}.\nLower the way under {names} in params.yaml."
        )
    name, count = min(counts.items(), key=lambda item: item[1])
    if count < (needed := shape.shot + shape.queries + extra):
        more = f" and {extra} extra images" if extra else ""
        raise ShotlabError(
            f'Class "{name}" has {count} images in {where}, and a {shape.shot}-shot episode with '
            f"{shape.queries} queries{more} needs {needed}.\n"
            f"Add images, or lower the shot or the queries under {names} in params.yaml."
        )


def halves(classes: Sequence[np.ndarray], seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Split every class at random into two disjoint folds."""
    generator = np.random.default_rng(seed)
    shuffled = [generator.permutation(rows) for rows in classes]
    return [rows[::2] for rows in shuffled], [rows[1::2] for rows in shuffled]
