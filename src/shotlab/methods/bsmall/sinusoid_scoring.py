"""Scoring the regression, for Table 3, Fig. 1 and the sweep."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.hashing import derive_seed, digest
from shotlab.core.method import Measured, Method, Scoring
from shotlab.core.step import Axes, Step
from shotlab.evaluation.scores import Series
from shotlab.methods.bsmall import sinusoids
from shotlab.methods.bsmall.core.sparse import SparseModel
from shotlab.methods.bsmall.params import SINUSOID, STEPS, SinusoidProtocol
from shotlab.methods.bsmall.scoring import SparseMethod, SparseScoring, kept_parameters
from shotlab.methods.bsmall.sinusoid_recipes import SinusoidRecipe
from shotlab.methods.bsmall.steps import OnSinusoids

PICTURED_TASKS, PICTURED_POINTS = 3, 60


@dataclass(frozen=True)
class Regression(SparseMethod):
    """`models` has each recipe's. A regression has no way, which is stored as 0."""

    models: tuple[str, ...]
    shots: Sequence[int]
    steps: Sequence[int]

    def measure(self, scoring: Scoring, counts: Mapping[str, int]) -> Measured:
        scoring, model = cast(SinusoidScoring, scoring), self.model(*self.models)
        series = list(self.size(model, scoring, 0, scoring.bsmall.sinusoid.training.shot))
        for split, count in counts.items():
            for shot in self.shots:
                errors = scoring.errors(model, waves := scoring.waves(split, count), shot)
                identity = digest(waves.seed, shot, scoring.protocol.points)
                series += [
                    Series(split, 0, shot, f"mse_at_{n}", identity, scoring.short(errors[:, n]))
                    for n in self.steps
                ]
        return Measured(series, kept_parameters(model), False)

    @property
    def params(self) -> Changes:
        return {"models": self.models, "shots": self.shots}


class SinusoidScoring(OnSinusoids, SparseScoring):
    stage = "evaluate_sinusoid"
    over: Axes = {"d": [SINUSOID], "s": "${bsmall.sinusoid_seeds}"}
    memory_advice = "Lower bsmall.evaluate.sinusoid.points"

    @property
    def recipe(self) -> SinusoidRecipe:
        return SinusoidRecipe(self.lab, seed=self.seed)

    def offered(self) -> Sequence[Method]:
        models: dict[str, tuple[str, ...]] = {name: (name,) for name in self.bsmall.methods}
        models |= {"maml_pruned": ("maml", "bsmall")} if self.bsmall.compares else {}
        tasks = dict.fromkeys(models, (self.protocol.shots, STEPS))
        models |= {"bsmall_unpruned": ("bsmall_unpruned",)} if "bsmall" in models else {}
        for weight, name in self.bsmall.sweep(self.training_seed).items():
            models |= {
                f"bsmall_kl_{weight:g}": (name,),
                f"maml_pruned_kl_{weight:g}": ("maml", name),
            }
        swept = [self.bsmall.sinusoid.training.shot], STEPS[-1:]
        return [
            Regression(name, (self.recipe,) * len(own), own, *tasks.get(name, swept))
            for name, own in models.items()
        ]

    def needs(self) -> Sequence[Step]:
        return [self.recipe]

    def draws(self) -> Iterator[Draw]:
        yield from ()

    def counts(self, method: Method) -> dict[str, int]:
        return {"val": self.protocol.val_tasks, "test": self.protocol.test_tasks}

    def headline(self, series: Series) -> str:
        return f"{series.shot}shot" * (series.metric == f"mse_at_{STEPS[-1]}")

    def details(self) -> Changes:
        """Each method's mean error by step, and a few of its fitted curves."""
        return {"pictures": {m: self._picture(self.recipe.load(m)) for m in self.bsmall.methods}}

    @property
    def protocol(self) -> SinusoidProtocol:
        return self.bsmall.evaluate.sinusoid

    @property
    def sections(self) -> list[str]:
        return [*self.recipe.sections, "bsmall.evaluate.sinusoid"]

    def waves(self, split: str, count: int) -> sinusoids.Waves:
        return sinusoids.Waves.draw(count, derive_seed("sinusoid", split, self.protocol.seed))

    def errors(self, model: SparseModel, waves: sinusoids.Waves, shot: int) -> np.ndarray:
        tasks = waves.tasks(shot, self.protocol.points, self.hardware)
        return sinusoids.errors(model, tasks, STEPS[-1])

    def _picture(self, model: SparseModel) -> dict[str, Any]:
        waves, shot = self.waves("test", PICTURED_TASKS), self.bsmall.sinusoid.training.shot
        x = np.tile(
            np.linspace(*sinusoids.DOMAIN, PICTURED_POINTS)[:, None], (PICTURED_TASKS, 1, 1)
        )
        tasks = waves.tasks(shot, 1, self.hardware)._replace(query=self.hardware.tensor(x).float())
        fits = sinusoids.fits(model, tasks, STEPS[-1])
        arrays = {
            "x": x[0],
            "truth": waves.at(x),
            "support_x": tasks.support.cpu().numpy(),
            "support_y": tasks.support_targets.cpu().numpy(),
            "before": fits[0, 0].cpu().numpy(),
            "after": fits[:, -1].cpu().numpy(),
        }
        by_step = self.errors(model, self.waves("test", self.protocol.test_tasks), shot).mean(0)
        pictures = {name: self.short(values[..., 0]) for name, values in arrays.items()}
        return {"mse_by_step": self.short(by_step)} | pictures
