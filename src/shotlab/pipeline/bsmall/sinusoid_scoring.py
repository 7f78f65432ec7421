"""Scoring the regression, for Table 3, Fig. 1 and the sweep."""

from typing import Any

import numpy as np

from shotlab.bsmall import sinusoids
from shotlab.bsmall.core.sparse import SparseModel
from shotlab.evaluation.scores import Series
from shotlab.hashing import derive_seed, digest
from shotlab.pipeline.bsmall.scoring import STEPS, SparseScoring, short

PICTURED_TASKS, PICTURED_POINTS = 3, 60


class SinusoidScoring(SparseScoring):
    """A regression has no way, which is stored as 0."""

    def score(self) -> dict[str, Any]:
        """Returns each method's mean error by step, and a few of its fitted curves."""
        shot = self.params.sinusoid.training.shot
        models: dict[str, SparseModel] = {m: self.load("sinusoid", m) for m in self.params.methods}
        pictures = {method: self._picture(model, shot) for method, model in models.items()}
        if self.params.compares:
            models["maml_pruned"] = models["maml"].pruned_by_magnitude(models["bsmall"].sparsity)
        for method, model in models.items():
            self._score(method, model, self.params.evaluate.sinusoid.shots, STEPS)
        for weight, name in self.params.sweep(self.seed).items():
            model = self.load("sinusoid", name)
            pruned = models["maml"].pruned_by_magnitude(model.sparsity)
            for method, swept in (("bsmall", model), ("maml_pruned", pruned)):
                self._score(f"{method}_kl_{weight:g}", swept, [shot], STEPS[-1:])
        return pictures

    def _score(
        self, method: str, model: SparseModel, shots: list[int], steps: tuple[int, ...]
    ) -> None:
        trained_shot = self.params.sinusoid.training.shot
        series = list(self.size(model, f"{self.stage.title}, {method}", 0, trained_shot))
        for split in ("val", "test"):
            for shot in shots:
                waves = self._waves(split)
                errors = self._errors(model, waves, shot)
                identity = digest(waves.seed, shot, self.params.evaluate.sinusoid.points)
                series += [
                    Series(split, 0, shot, f"mse_at_{step}", identity, short(errors[:, step]))
                    for step in steps
                ]
        self.save(method, model, series)

    def _waves(self, split: str, count: int | None = None) -> sinusoids.Waves:
        protocol = self.params.evaluate.sinusoid
        count = count or (protocol.test_tasks if split == "test" else protocol.val_tasks)
        return sinusoids.Waves.draw(count, derive_seed("sinusoid", split, protocol.seed))

    def _errors(self, model: SparseModel, waves: sinusoids.Waves, shot: int) -> np.ndarray:
        tasks = waves.tasks(shot, self.params.evaluate.sinusoid.points, self.hardware)
        return sinusoids.errors(model, tasks, STEPS[-1])

    def _picture(self, model: SparseModel, shot: int) -> dict[str, Any]:
        waves = self._waves("test", PICTURED_TASKS)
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
        by_step = self._errors(model, self._waves("test"), shot).mean(0)
        return {"mse_by_step": short(by_step)} | {k: short(v[..., 0]) for k, v in arrays.items()}
