"""Which classes train, which validate and which test."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shotlab.core.lab import Splits
from shotlab.core.layout import SPLITS
from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.examples import Examples
from shotlab.inputs.names import split_named, tidy
from shotlab.inputs.table import records

LEAST_CLASSES, HELD_OUT, WAY = 12, 0.2, 5


def check_enough(classes: Sequence[str], source: Path) -> None:
    if len(classes) < LEAST_CLASSES:
        raise ShotlabError(
            f"{source} has {len(classes)} classes. To train, validate and test on different ones, "
            f"the pipeline needs {LEAST_CLASSES} or more.\nFor a classifier of these classes, run "
            "`shotlab fit` on them."
        )


def drawn(classes: Sequence[str], seed: int) -> Splits:
    """A fifth each for validation and test, and a full episode's worth where half are then left."""
    held = max(round(HELD_OUT * len(classes)), min(WAY, len(classes) // 4))
    shuffled = np.random.default_rng(seed).permutation(sorted(classes))
    val, test, train = (sorted(part.tolist()) for part in np.split(shuffled, [held, 2 * held]))
    return Splits(train=train, val=val, test=test)


def as_given(examples: Examples, seed: int) -> Splits | None:
    """The splits that the images came in, if those have different classes.

    Validation or test classes that are lacking are drawn from the training ones.
    """
    pairs = set(zip(examples.classes[examples.labels].tolist(), examples.splits, strict=True))
    members = {split: sorted(name for name, own in pairs if own == split) for split in SPLITS}
    if not sum(map(len, members.values())) == len(pairs) == len(examples.classes):
        return None
    if members["val"] or members["test"]:
        for split in (split for split in ("val", "test") if not members[split]):
            members[split] = drawn(train, seed).val if len(train := members["train"]) > 7 else []
            members["train"] = sorted({*train} - {*members[split]})
    return Splits(**members) if min(map(len, members.values())) > 1 else None


def listed(file: Path, classes: Sequence[str]) -> Splits:
    """From a CSV with the columns `label` and `split`."""
    found: dict[str, str] = {}
    try:
        rows = list(records(file, ("label", "split")))
    except OSError as error:
        raise unopenable(error) from None
    for line, cells in rows:
        label, written = tidy(cells["label"]), cells["split"].lower()
        if (split := split_named(written)) not in SPLITS:
            raise ShotlabError(
                f'{file}, line {line}: the split is "{written}". Give train, val or test.'
            )
        if label not in classes:
            raise ShotlabError(f'{file}, line {line}: the images have no class "{label}".')
        if found.setdefault(label, split) != split:
            raise ShotlabError(f'{file}, line {line}: class "{label}" is in two splits. Keep one.')
    if missing := [name for name in classes if name not in found]:
        raise ShotlabError(
            f'{file} gives no split for {len(missing)} class(es), such as "{missing[0]}".'
        )
    members = {split: sorted(name for name in found if found[name] == split) for split in SPLITS}
    if small := [split for split, names in members.items() if len(names) < 2]:
        raise ShotlabError(f"{file} puts fewer than two classes in {small[0]}. Give it more.")
    return Splits(**members)
