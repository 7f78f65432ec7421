"""Scoring the exported models, and measuring what is left of them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from shotlab.bsmall.core.sparse import SparseModel
from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.bsmall.training import float32_hardware, lost_layers
from shotlab.pipeline.stage import Stage, Work

STEPS = (1, 5, 10)


class SparseScoring:
    """What scoring images and scoring sinusoids share."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.layout, self.seed = stage, stage.layout, stage.training_seed
        self.params, self.hardware = stage.project.bsmall, float32_hardware(stage)
        self.metrics: dict[str, float] = {}

    def load(self, stage: str, name: str) -> SparseModel:
        path = self.layout.artifacts(stage, self.seed) / "models" / f"{name}.safetensors"
        return SparseModel.load(path, self.hardware.device)

    def size(self, model: SparseModel, title: str, way: int, shot: int) -> Iterator[Series]:
        """Series of one value: the sparsity, by layer too, the parameters and the bytes."""
        with tempfile.TemporaryDirectory() as folder:
            model.save(file := Path(folder, "model"), self.stage.fingerprint)
            values = {"sparsity": model.sparsity, "bytes": file.stat().st_size}
        values["parameters"] = _parameters(model)
        values |= {f"sparsity of {name}": share for name, share in model.sparsity_by_layer.items()}
        lost_layers(model, title)
        for metric, value in values.items():
            yield Series("model", way, shot, metric, "", [value])

    def save(self, method: str, model: SparseModel, series: list[Series]) -> None:
        parameters = _parameters(model)
        transductive = bool(model.architecture.size) and not method.endswith("_inductive")
        stage = self.stage
        Scores(
            stage.dataset, stage.fingerprint, method, self.seed, parameters, transductive, series
        ).save(self.layout.scores(method, self.seed))
        for one in series:
            if one.split == "val" and one.metric in ("accuracy", f"mse_at_{STEPS[-1]}"):
                way = f"{one.way}way_" if one.way else ""
                self.metrics[f"val_{method}_{way}{one.shot}shot"] = fmean(one.values)

    def finish(self, work: Work) -> None:
        work.headline(self.layout.artifacts(f"evaluate-{self.seed}") / "metrics.json", self.metrics)


def _parameters(model: SparseModel) -> int:
    pruned = sum(int((~mask).sum()) for mask in model.masks.values())
    return sum(weight.numel() for weight in model.network.parameters()) - pruned


def short(values: np.ndarray) -> list[Any]:
    return np.round(values.astype(float), 5).tolist()
