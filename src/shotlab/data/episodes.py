"""Few-shot episodes as rows of an image set. Each is a function of a seed and its number."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError

# How many orders of an episode's groups are tried, to part them into support and queries.
TRIES = 200


class ClassRows(list[np.ndarray]):
    """The rows that each class has. `groups` has each row's group, if any rows belong together.

    `superclasses` has each class's family, or is empty.
    """

    def __init__(
        self,
        rows: Iterable[np.ndarray],
        groups: np.ndarray | None,
        names: Sequence[str],
        superclasses: Sequence[str] = (),
    ) -> None:
        super().__init__(rows)
        self.groups, self.names, self.superclasses = groups, names, superclasses

    def only(self, numbers: np.ndarray) -> "ClassRows":
        """The classes with these numbers."""
        families = [self.superclasses[n] for n in numbers if self.superclasses]
        names = [self.names[n] for n in numbers]
        return ClassRows((self[n] for n in numbers), self.groups, names, families)


@dataclass(frozen=True)
class Episodes:
    """Row numbers and their labels, each (episodes, way · n).

    The queries are in a random order, which tells a method nothing. The others come class after
    class. `extra` holds further images of the same classes, for upper bounds.
    """

    way: int
    support: np.ndarray
    query: np.ndarray
    extra: np.ndarray
    support_labels: np.ndarray
    query_labels: np.ndarray
    extra_labels: np.ndarray


def sample_episodes(
    classes: Sequence[np.ndarray],
    shape: EpisodeShape,
    seed: int,
    numbers: Iterable[int],
    extra: int = 0,
) -> Episodes:
    """Draw the episodes with these `numbers` from `classes`, the rows that each class has.

    Asking for more episodes, or for `extra` images a class, changes no support and no query.
    If `classes` has groups, no query shares one with a support image or an extra one.
    """
    support, query, extras, of_query = [], [], [], []
    for number in numbers:
        generator = np.random.default_rng([seed, number])
        chosen = generator.choice(len(classes), shape.way, replace=False)
        drawn = [generator.permutation(classes[index]) for index in chosen]
        order = generator.permutation(shape.way * shape.queries)
        counts = shape.query_counts(generator)
        if isinstance(classes, ClassRows) and classes.groups is not None:
            names = [classes.names[index] for index in chosen]
            drawn = _kept_apart(drawn, classes.groups, names, shape.shot, counts, extra, generator)
        ends = list(zip(drawn, shape.shot + counts, strict=True))
        support.append(np.concatenate([rows[: shape.shot] for rows in drawn]))
        query.append(np.concatenate([rows[shape.shot : end] for rows, end in ends])[order])
        extras.append(np.concatenate([rows[end : end + extra] for rows, end in ends]))
        of_query.append(np.arange(shape.way).repeat(counts)[order])
    of_support, of_extras = (
        np.tile(np.arange(shape.way).repeat(each), (len(query), 1)) for each in (shape.shot, extra)
    )
    rows = np.array(support), np.array(query), np.array(extras)
    return Episodes(shape.way, *rows, of_support, np.array(of_query), of_extras)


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
    if count < (needed := shape.shot + shape.most_queries + extra):
        more = f" and {extra} extra images" if extra else ""
        raise ShotlabError(
            f'Class "{name}" has {count} images in {where}, and a {shape.shot}-shot episode with '
            f"{shape.most_queries} queries of it{more} needs {needed}.\n"
            f"Add images, or lower the shot or the queries under {names} in params.yaml."
        )


def usable_images(groups: np.ndarray) -> int:
    """How large the shot and the queries may be together, for a class with these images' groups.

    The last group that the queries take may be the largest, and give them only one image.
    """
    return len(groups) - max(Counter(groups.tolist()).values()) + 1


def halves(classes: Sequence[np.ndarray], seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Split every class at random into two disjoint folds. Each gets half of every group."""
    generator = np.random.default_rng(seed)
    shuffled = [generator.permutation(rows) for rows in classes]
    if not isinstance(classes, ClassRows) or (groups := classes.groups) is None:
        return [rows[::2] for rows in shuffled], [rows[1::2] for rows in shuffled]
    shuffled = [rows[groups[rows].argsort(kind="stable")] for rows in shuffled]
    first, second = (
        ClassRows([rows[start::2] for rows in shuffled], groups, classes.names) for start in (0, 1)
    )
    return first, second


def _kept_apart(
    drawn: list[np.ndarray],
    groups: np.ndarray,
    names: list[str],
    shot: int,
    counts: np.ndarray,
    extra: int,
    generator: np.random.Generator,
) -> list[np.ndarray]:
    """Each class's shuffled rows as its support, then `counts` queries, then its extra images.

    The queries take whole groups, in a random order, until they have enough. They pass over a
    group that the support of some class cannot spare.
    """
    sizes = [Counter(groups[rows].tolist()) for rows in drawn]
    for _ in range(TRIES):
        taken: set[int] = set()
        left = [len(rows) for rows in drawn]
        for n in generator.permutation(len(drawn)):
            for group in generator.permutation(list(sizes[n])).tolist():
                if len(drawn[n]) - left[n] >= counts[n]:
                    break
                after = [count - own[group] for count, own in zip(left, sizes, strict=True)]
                if group not in taken and min(after) >= shot:
                    taken.add(group)
                    left = after
        short = [n for n, rows in enumerate(drawn) if len(rows) - left[n] < counts[n]]
        if not short:
            break
    if short := short or [n for n, count in enumerate(left) if count < shot + extra]:
        raise ShotlabError(
            f'Class "{names[short[0]]}" has {len(drawn[short[0]])} images in '
            f"{len(sizes[short[0]])} group(s), which cannot be parted into {shot + extra} for the "
            f"support and {counts[short[0]]} queries.\nAdd images of other groups, or lower the "
            "shot or the queries."
        )
    parted = []
    for rows, count in zip(drawn, counts, strict=True):
        asked = np.isin(groups[rows], list(taken))
        parted.append(np.r_[rows[~asked][:shot], rows[asked][:count], rows[~asked][shot:]])
    return parted
