"""The experiments that the entries of `bsmall_variants` make up, told from their parameters."""

from collections.abc import Iterator
from typing import NamedTuple

from shotlab.core.lab import Lab
from shotlab.methods.bsmall.core.params import ImageModel
from shotlab.methods.bsmall.data import BSMALL
from shotlab.methods.bsmall.params import VARIANTS, BsmallParams, Variants
from shotlab.report.results import Setting

PLAIN, VARIATIONAL = "none", "variational dropout"


class Entry(NamedTuple):
    name: str
    dataset: str
    model: ImageModel

    @property
    def setting(self) -> Setting:
        return Setting(self.dataset, self.model.way, self.model.shot)

    @property
    def has_little_data(self) -> bool:
        return bool(self.model.classes or self.model.images)

    @property
    def regulariser(self) -> str:
        model = self.model
        used = {
            VARIATIONAL: model.dropout,
            "weight decay": model.weight_decay,
            "dropout": model.unit_dropout,
        }
        return " and ".join(name for name, value in used.items() if value) or PLAIN


class Experiments:
    def __init__(self, lab: Lab) -> None:
        variants = lab.section(VARIANTS, Variants) if lab.at(BSMALL) else {}
        self.entries = [
            Entry(name, dataset, variant.model(lab.section(BSMALL, BsmallParams)))
            for name, variant in variants.items()
            for dataset in lab.at("bsmall.datasets")
            if variant.datasets is None or dataset in variant.datasets
        ]

    def setting(self, dataset: str, name: str) -> Setting | None:
        return next((one.setting for one in self.entries if one[:2] == (name, dataset)), None)

    @property
    def overfitting(self) -> list[Entry]:
        return [one for one in self.entries if one.has_little_data]

    @property
    def curve(self) -> list[Entry]:
        """Those that are pruned to a sparsity, the densest first."""
        pruned = [one for one in self.entries if one.model.sparsity is not None]
        found = [one for one in pruned if not one.has_little_data]
        return sorted(found, key=lambda one: one.model.sparsity or 0)

    def pairs(self, entries: list[Entry], *alike: str) -> Iterator[tuple[Entry, Entry]]:
        """Each B-SMALL with each MAML that has its task, and its values of these parameters."""
        for ours in (one for one in entries if one.model.dropout):
            for theirs in (one for one in entries if not one.model.dropout):
                same = (getattr(ours.model, name) == getattr(theirs.model, name) for name in alike)
                if ours.setting == theirs.setting and all(same):
                    yield ours, theirs
