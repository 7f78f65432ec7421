"""Each stage of a plan, run for a moment on a few made-up images and scaled up to the real ones."""

import math
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch

from shotlab.core.draws import Counts
from shotlab.core.lab import Lab
from shotlab.core.layout import SPLITS, Layout
from shotlab.evaluation.method import TRAIN_IMAGES, Scoring
from shotlab.evaluation.protocol import Benchmark
from shotlab.pipeline.checks import draws_of
from shotlab.pipeline.commands.estimate.meter import FEW, SECONDS_EACH, Cost, Meter, made_up
from shotlab.pipeline.plan import Stage
from shotlab.training.recipe import Run

# The parameters by which a job may count validation episodes of its own.
OWN_VALIDATION = ("validation_episodes", "validation_tasks")


class Rehearsal:
    """`counts` has each data set's real images. Made-up ones, and the models, go to `scratch`."""

    def __init__(
        self, stages: list[Stage], counts: dict[str, Counts], meter: Meter, scratch: Path
    ) -> None:
        self.stages, self.counts, self.meter, self.scratch = stages, counts, meter, scratch
        self.lab = stages[0].lab
        # By data set, the classes that are made up, and the images of each.
        self.made: dict[str, tuple[int, int]] = {}

    def run(self) -> None:
        """The first seed of each stage stands for all."""
        runs = Counter((stage.name, stage.dataset, stage.variant) for stage in self.stages)
        first = {(stage.name, stage.dataset, stage.variant): stage for stage in self.stages[::-1]}
        for key, count in runs.items():
            if (stage := first[key]).script == "download":
                self._make_up(stage.dataset)
                continue
            side = self.lab.data[stage.dataset].size if stage.dataset in self.made else 0
            held = self._real(stage.dataset, "train") * 3 * side**2
            name, lab = f"{stage.name} {stage.variant}".strip(), self._small(stage.dataset)
            with self.meter.stage(name, stage.dataset, count, held) as cost:
                if stage.run:
                    run = Run(lab, stage.run.recipe, stage.dataset, stage.run.seed)
                    cost.seconds = self._train(run, stage.script == "tune")
                else:
                    cache: dict = {}
                    self._score(
                        [replace(one, lab=lab, cache=cache) for one in stage.scorings], cost
                    )

    def _make_up(self, dataset: str) -> None:
        draws = [
            draw
            for stage in self.stages
            for draw in draws_of(stage)
            if (draw.dataset or stage.dataset) == dataset
        ]
        runs = (stage.run for stage in self.stages if stage.run and stage.dataset == dataset)
        batch = max((getattr(run.params, "batch_size", 0) for run in runs), default=0)
        way = max(draw.shape.way for draw in draws)
        each = max(batch // way + 1, *(draw.images_per_class for draw in draws))
        self.made[dataset] = way, each
        images = made_up(dict.fromkeys(map(str, range(way)), each), self.lab.data[dataset].size)
        for split in SPLITS:
            file = Layout(self.lab.profile, dataset, root=self.scratch).split(split)
            images.save(file, dataset=dataset, fingerprint="")

    def _small(self, dataset: str) -> Lab:
        """The lab in `scratch`, with as much fewer validation episodes as it has fewer images."""
        validation = self.lab.validation
        scale = self._scale(dataset, "val", validation.images_per_class)
        fewer = validation.changed({"episodes": math.ceil(validation.episodes / scale)})
        changes = {"validation": fewer, "root": self.scratch, "work": self.scratch}
        return self.lab.model_copy(update=changes)

    def _train(self, run: Run, tuning: bool) -> float:
        """The seconds of a training, or of all the trials of its study."""
        study = run.study_params if tuning else None
        if study and not study.trials:
            return 0.0
        scale = of_images = self._scale(run.dataset, "val", run.lab.validation.images_per_class)
        params = next(iter(run.params.values()), None) if run.several else run.params
        for name in OWN_VALIDATION:
            if count := getattr(params, name, None):
                fewer = run.trying({name: FEW})
                if fewer.recorded_params != run.recorded_params:
                    scale, run = count / FEW, fewer
        cached, started = set(self.scratch.glob("features/*")), time.perf_counter()
        trainings = list(run.trainings())
        seconds = time.perf_counter() - started
        # What it cached is a pass over all the training images. Other set-up reads fewer.
        whole = any(getattr(training.job, "prepares_images", False) for training in trainings)
        whole |= bool(set(self.scratch.glob("features/*")) - cached)
        seconds *= self._scale(run.dataset, "train") if whole else of_images
        needed = {
            one.record.relative_to(self.lab.root)
            for s in self.stages
            if s.scorings
            for one in s.runs
        }
        for training in trainings:
            length = study if study and study.steps else training.job
            turns = math.ceil(training.copies / torch.get_num_threads())
            each = self.meter.training(training.job, scale)(
                length.steps or 0, length.validate_every or 1
            )
            seconds += turns * (study.trials if study else 1) * each
            if not study and run.record.relative_to(self.scratch) in needed:
                run.save(training)
        return seconds

    def _score(self, scorings: list[Scoring], cost: Cost) -> None:
        cost.seconds = sum(map(self._method, scorings))
        first = scorings[0]
        for split in SPLITS:
            if isinstance(benchmark := first.cache.get(first.layout.split(split)), Benchmark):
                features = sum(one.nbytes for one in benchmark.stem_features.values())
                cost.held += int(features * self._scored_scale(first.dataset, split))

    def _method(self, scoring: Scoring) -> float:
        """What more episodes do not add to is the images' way through its networks."""
        counts = scoring.counts

        def timed(episodes: int) -> float:
            started = time.perf_counter()
            scoring.method.measure(replace(scoring, most_episodes=episodes))
            return time.perf_counter() - started

        first, few, more = timed(1), timed(1), min(3, max(counts.values()))
        while (added := timed(more) - few) < SECONDS_EACH / 2 and more < max(counts.values()):
            more *= 4
        each = max(added, 0) / sum(min(count, more) - 1 for count in counts.values())
        scale = sum(self._scored_scale(scoring.dataset, split) for split in counts) / len(counts)
        return max(first - each * len(counts), 0) * scale + each * sum(counts.values())

    def _real(self, dataset: str, split: str, cap: int | None = None) -> int:
        counts = self.counts[dataset][split].values() if dataset in self.counts else []
        return sum(min(count, cap or count) for count in counts)

    def _scale(self, dataset: str, split: str, cap: int | None = None) -> float:
        """The split's real images for each made-up one."""
        if dataset not in self.made:
            return 1.0
        way, each = self.made[dataset]
        return self._real(dataset, split, cap) / (way * min(each, cap or each))

    def _scored_scale(self, dataset: str, split: str) -> float:
        return self._scale(dataset, split, TRAIN_IMAGES if split == "train" else None)
