"""MetAdapt's methods, as `evaluate.learners` describes them, and the stage that scores them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import cast

from shotlab.core.config import Changes
from shotlab.core.method import Method, Scoring
from shotlab.core.step import Step
from shotlab.evaluation.learner import Learner
from shotlab.methods.baselines.network import Fixed, NetworkRecipe
from shotlab.methods.baselines.pixels import OnPixels
from shotlab.methods.baselines.pretrain import Pretrain
from shotlab.methods.metadapt.controllers.recipe import (
    AblationControllers,
    Controllers,
    TransferControllers,
)
from shotlab.methods.metadapt.learners.learners import AdaptiveLearner
from shotlab.methods.metadapt.learners.params import EvaluateParams, LearnerParams
from shotlab.methods.metadapt.search.recipe import TRANSFERRED, Ablation, Search

SHARED: dict[str, type[NetworkRecipe]] = {
    "pretrain": Pretrain,
    "search": Search,
    "controllers": Controllers,
}
OWN = (Ablation, AblationControllers, TransferControllers)
# Episodes of each shot on which the effect of fine-tuning is measured.
INSPECTED = 30
EFFECTS = ("loss_falls", "labels_change")


@dataclass(frozen=True)
class Row(Fixed):
    """A network, with what it does at test time."""

    entry: LearnerParams
    evaluate: EvaluateParams

    def learner(self, scoring: Scoring) -> Learner:
        if not self.entry.adapts:
            return super().learner(scoring)
        finetune, oracle = self.evaluate.finetune, self.evaluate.oracle
        return AdaptiveLearner(self.network(scoring), self.entry, finetune, oracle)

    def checks(self, scoring: Scoring) -> dict[str, float]:
        if not self.entry.finetune:
            return {}
        learner, val = cast(AdaptiveLearner, self.learner(scoring)), scoring.benchmarks["val"]
        views, count = val.views(learner), min(scoring.counts(self)["val"], INSPECTED)
        found = {}
        for shape in scoring.shapes:
            tasks = val.tasks(learner, views, shape, count)
            effects = [learner.finetuning_effect(task.support, task.query) for task in tasks]
            for name, values in zip(EFFECTS, zip(*effects, strict=True), strict=True):
                found[f"{self.name}_{name}_{shape.shot}shot"] = fmean(values)
        return found

    @property
    def params(self) -> Changes:
        used = {"finetune": self.entry.finetune, "oracle": self.entry.alpha == "oracle"}
        return self.entry.model_dump() | self.evaluate.model_dump(include={*filter(used.get, used)})

    @property
    def has_gap(self) -> bool:
        return not self.entry.adapts

    @property
    def extra_images(self) -> int:
        return self.evaluate.oracle.extra_images * (self.entry.alpha == "oracle")

    def takes(self, way: int) -> bool:
        """The paper's controllers take one way only."""
        return not self.entry.needs_controllers or way == self.evaluate.way

    @property
    def control(self) -> bool:
        return self.entry.alpha in ("oracle", "shuffled")

    @property
    def commands(self) -> tuple[str, ...]:
        """The paper's controllers take one way and shot only."""
        tied = self.entry.adapts or isinstance(self.recipes[0], Controllers)
        return () if tied else super().commands

    @property
    def plain(self) -> str:
        alpha = "controllers" if isinstance(self.recipes[0], Controllers) else "fixed"
        entry = self.entry
        return "" if entry.flip or entry.finetune or entry.alpha != alpha else super().plain

    def problems(self) -> Iterator[str]:
        entry, (recipe,), place = self.entry, self.recipes, f"evaluate.learners.{self.name}"
        search = recipe.search if isinstance(recipe, Controllers) else recipe
        block = search.params.block if isinstance(search, Search) else None
        if entry.adapts and (block is None or block.kind != "dag"):
            yield f"{place}: alpha, flip and finetune need a model with a searched block."
        elif block and entry.alpha == "oracle" and block.mixing != "softmax":
            yield f"{place}: the oracle needs softmax mixing."
        elif entry.needs_controllers and not isinstance(recipe, Controllers):
            yield f"{place}: alpha is {entry.alpha}, which needs a model with controllers."


class Rows(Scoring):
    """One stage for all rows, since they share a stem. It reads the seed's whole folder."""

    stage = "evaluate"

    def offered(self) -> Sequence[Method]:
        lab, evaluate = self.lab, self.lab.section("evaluate", EvaluateParams)
        names = lab.methods.ablate, lab.methods.ablate_with_controllers, [TRANSFERRED]
        own = {name: kind for kind, some in zip(OWN, names, strict=True) for name in some}
        rows: list[Method] = []
        for name in dict.fromkeys([*lab.methods_on(self.dataset), *evaluate.learners, *own]):
            entry = evaluate.learners.get(name, LearnerParams())
            if entry.model == "pixels":
                rows.append(OnPixels(name, ()))
            elif kind := SHARED.get(entry.model):
                rows.append(Row(name, (kind(lab, self.dataset, self.seed),), entry, evaluate))
            elif name in own:
                rows.append(
                    Row(name, (own[name](lab, self.dataset, self.seed, name),), entry, evaluate)
                )
        return sorted(rows, key=lambda row: row.name == TRANSFERRED)

    def lists(self, name: str) -> bool:
        if name == TRANSFERRED:
            return self.dataset in self.lab.at("transfer.datasets", [])
        return super().lists(name)

    def needs(self) -> Sequence[Step]:
        return [kind(self.lab, self.dataset, self.seed) for kind in [*SHARED.values(), *OWN]]

    def problems(self) -> Iterator[str]:
        protocol = self.protocol
        for row in self.methods:
            if not isinstance(row, Row):
                continue
            yield from row.problems()
            if row.entry.needs_controllers:
                trained = row.recipes[0].params
                if protocol.way != trained.way or set(protocol.shots) - set(trained.shots):
                    yield (
                        f"{row.name} is scored {protocol.way}-way at shots {protocol.shots}, and "
                        f"its controllers are trained {trained.way}-way at shots {trained.shots}.\n"
                        "Make controllers.way and controllers.shots cover evaluate's."
                    )

    @property
    def inputs(self) -> list[Path]:
        return [*self.images, self.folder.parent]

    @property
    def sections(self) -> list[str]:
        return [*super().sections, "methods", "datasets", "transfer.datasets"]

    @property
    def logged(self) -> Changes:
        return self.lab.section("evaluate", EvaluateParams).model_dump()
