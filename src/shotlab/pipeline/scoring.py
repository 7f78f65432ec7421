"""Scoring the methods of params.yaml: the only reader of test classes."""

import time
from functools import cached_property
from pathlib import Path

import numpy as np

from shotlab.data.imageset import ImageSet, saved_fingerprint
from shotlab.evaluation.learner import Learner, Pixels
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Scores, Series
from shotlab.hashing import digest, file_digest
from shotlab.metadapt.learners.learners import AdaptiveLearner, FixedLearner
from shotlab.pipeline.layout import SPLITS, work_root
from shotlab.pipeline.params import Project
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import describe
from shotlab.plugins.loading import network_class
from shotlab.pretraining.network import Network
from shotlab.storage import read_json, write_json
from shotlab.training.device import Hardware

# Training classes are scored only for the generalisation gap, and a sample of them is enough.
TRAIN_IMAGES_PER_CLASS = 100


def learner_of(project: Project, method: str, network: Network) -> Learner:
    if (params := project.learner(method)).adapts:
        return AdaptiveLearner(network, params, project.evaluate.finetune, project.evaluate.oracle)
    return FixedLearner(network)


class Scoring:
    """Scores are kept under a digest of all that decides them, so a rerun does only what is new."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.layout, self.seed = stage, stage.layout, stage.training_seed
        self.project, self.params = stage.project, stage.project.evaluate
        self.hardware = Hardware.pick(self.project.hardware)
        self.splits = [self.layout.split(split) for split in SPLITS]
        self.shapes = [self.params.shape(shot) for shot in self.params.shots]

    def model(self, method: str) -> Path | None:
        return self.project.model_file(self.stage.dataset, method, self.seed)

    def scores(self, method: str) -> tuple[Scores, float]:
        """The method's scores, and the seconds that they took to compute."""
        model, learner = self.model(method), self.project.learner(method)
        unused = {"learners"}
        unused |= set() if learner.finetune else {"finetune"}
        unused |= set() if learner.alpha == "oracle" else {"oracle"}
        key = digest(
            [
                self.stage.title,
                method,
                learner.model_dump(),
                self.params.model_dump(exclude=unused),
            ],
            [self.stage.code, describe(self.hardware)],
            [self._data_digest, model and file_digest(model)],
        )
        scores, timing = (work_root() / "scores" / key / name for name in ("scores", "timing"))
        if not timing.exists():
            started = time.monotonic()
            self._compute(method).save(scores)
            write_json(timing, "record", {"seconds": time.monotonic() - started})
        return Scores.load(scores), read_json(timing, "record")["seconds"]

    def _compute(self, method: str) -> Scores:
        learner, parameters = self._learner(method)
        counts = {"val": self.params.val_episodes, "test": self.params.test_episodes}
        if isinstance(learner, FixedLearner):
            counts["train"] = self.params.val_episodes
        series = []
        for split, asked in counts.items():
            count = min(asked, self.project.learner(method).episodes or asked)
            benchmark, title = self._benchmarks[split], f"{self.stage.title}, {method}, {split}"
            accuracies = benchmark.accuracies(learner, self.shapes, count, title)
            for shape, values in zip(self.shapes, accuracies, strict=True):
                episodes, rounded = benchmark.identity(shape), np.round(values, 4).tolist()
                series.append(Series(split, shape.way, shape.shot, "accuracy", episodes, rounded))
        fingerprint = saved_fingerprint(self.splits[0])
        return Scores(
            self.stage.dataset,
            fingerprint,
            method,
            self.seed,
            parameters,
            learner.transductive,
            series,
        )

    def _learner(self, method: str) -> tuple[Learner, int]:
        """The learner, and how many parameters its network has."""
        if (path := self.model(method)) is None:
            return Pixels(), 0
        params = self.project.learner(method)
        network = self._pretrained if params.model == "pretrain" else network_class(path).load(path)
        if not self.stage.method:  # The same frozen weights, so their work is shared.
            network.stem = self._pretrained.stem
        self.hardware.place(network)
        parameters = sum(w.numel() for w in network.parameters()) - network.head.scale.numel()
        return learner_of(self.project, method, network), parameters

    @cached_property
    def _pretrained(self) -> Network:
        return Network.load(self.layout.model("pretrain", self.seed))

    @cached_property
    def _benchmarks(self) -> dict[str, Benchmark]:
        images = dict(zip(SPLITS, map(ImageSet.load, self.splits), strict=True))
        needed = max(self.params.shots) + self.params.queries
        images["train"] = images["train"].sample(max(TRAIN_IMAGES_PER_CLASS, needed))
        return {
            split: Benchmark(images[split], self.params.seed, self.hardware) for split in SPLITS
        }

    @cached_property
    def _data_digest(self) -> list[str]:
        return [file_digest(path) for path in self.splits]
