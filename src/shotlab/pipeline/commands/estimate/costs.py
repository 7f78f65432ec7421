"""Each step of a plan, run for a moment on a few made-up images and scaled up to the real ones."""

import math
import time
from collections import Counter
from pathlib import Path

import torch

from shotlab.core.draws import Counts
from shotlab.core.layout import SPLITS
from shotlab.core.method import Method, Scoring
from shotlab.core.recipe import Recipe, Study, Training
from shotlab.core.step import Download, Step
from shotlab.methods.plan import Plan
from shotlab.pipeline.commands.estimate.meter import FEW, SECONDS_EACH, Cost, Meter, made_up


class Rehearsal:
    """`counts` has each data set's real images. Made-up ones, and the models, go to `scratch`."""

    def __init__(self, plan: Plan, counts: dict[str, Counts], meter: Meter, scratch: Path) -> None:
        self.plan, self.counts, self.meter, self.scratch = plan, counts, meter, scratch
        # By data set, the classes that are made up, and the images of each.
        self.made: dict[str, tuple[int, int]] = {}

    def run(self) -> None:
        """One seed of each step stands for all."""
        runs = Counter((step.stage, step.dataset, step.name) for step in self.plan.steps)
        first = {(step.stage, step.dataset, step.name): step for step in self.plan.steps[::-1]}
        for key, count in runs.items():
            if isinstance(step := first[key], Download):
                self._make_up(step)
            elif isinstance(step, Recipe | Study | Scoring):
                held = self._real(step, "train") * self._image_bytes(step)
                name = f"{step.stage} {step.name}".strip()
                with self.meter.stage(name, step.dataset, count, held) as cost:
                    if isinstance(step := self._small(step), Scoring):
                        self._score(step, cost)
                    else:
                        cost.seconds = self._train(step)

    def _make_up(self, download: Download) -> None:
        steps = [step for step in self.plan.steps if step.dataset == download.dataset]
        draws = [draw for step in steps for draw in step.draws()]
        batches = [getattr(s.params, "batch_size", 0) for s in steps if isinstance(s, Recipe)]
        way = max(draw.shape.way for draw in draws)
        each = max(max(batches, default=0) // way + 1, *(draw.images_per_class for draw in draws))
        self.made[download.dataset] = way, each
        size = download.lab.data[download.dataset].size
        images = made_up(dict.fromkeys(map(str, range(way)), each), size)
        for path in self._small(download).outputs["outs"]:
            images.save(path, dataset=download.dataset, fingerprint="")

    def _small(self, step: Step) -> Step:
        """With as much fewer validation episodes as it has fewer validation images."""
        lab, validation = step.lab, step.lab.validation
        episodes = math.ceil(
            validation.episodes / self._scale(step, "val", validation.images_per_class)
        )
        changes = {"validation": validation.changed({"episodes": episodes}), "seeds": lab.seeds[:1]}
        lab = lab.model_copy(update=changes | {"root": self.scratch, "work": self.scratch})
        return step.elsewhere(lab, step.dataset, step.seed, step.name)

    def _train(self, step: Step) -> float:
        """A study takes the time of its trials."""
        study = step.recipe.study_params() if isinstance(step, Study) else None
        recipe = step.recipe if isinstance(step, Study) else step
        assert isinstance(recipe, Recipe)
        if study and not study.trials:
            return 0.0
        scale = of_images = self._scale(recipe, "val", recipe.lab.validation.images_per_class)
        if name := recipe.own_validation:
            scale, recipe.tuned = getattr(recipe.params, name) / FEW, {name: FEW}
        cached, started = set(self.scratch.glob("features/*")), time.perf_counter()
        trainings = [Training(recipe.job())] if study else list(recipe.trainings())
        seconds = time.perf_counter() - started
        # What it cached is a pass over all the training images. Other set-up reads fewer.
        whole = recipe.prepares_images or set(self.scratch.glob("features/*")) - cached
        seconds *= self._scale(recipe, "train") if whole else of_images
        turns = math.ceil(recipe.copies / torch.get_num_threads())
        for training in trainings:
            length = study or training.job
            each = self.meter.training(training.job, scale)(length.steps, length.validate_every)
            seconds += turns * (study.trials if study else 1) * each
            if not (study or recipe.wanted):
                recipe.save(training)
        return seconds

    def _score(self, scoring: Scoring, cost: Cost) -> None:
        cost.seconds = sum(self._method(scoring, method) for method in scoring.methods)
        for split in SPLITS if scoring.data else ():
            features = sum(one.nbytes for one in scoring.benchmarks[split].stem_features.values())
            cap = scoring.train_images if split == "train" else None
            cost.held += int(features * self._scale(scoring, split, cap))

    def _method(self, scoring: Scoring, method: Method) -> float:
        """What more episodes do not add to is the images' way through its networks."""
        counts = scoring.counts(method)

        def timed(episodes: int) -> float:
            started = time.perf_counter()
            method.measure(scoring, dict.fromkeys(counts, episodes))
            return time.perf_counter() - started

        first, few, more = timed(1), timed(1), 3
        while (added := timed(more) - few) < SECONDS_EACH / 2 and more < max(counts.values()):
            more *= 4
        each = max(added, 0) / (more - 1)
        caps = {"train": scoring.train_images}
        scale = sum(self._scale(scoring, split, caps.get(split)) for split in counts) / len(counts)
        return max(first - each, 0) * scale + each * sum(counts.values()) / len(counts)

    def _real(self, step: Step, split: str, cap: int | None = None) -> int:
        counts = self.counts[step.dataset][split].values() if step.data else []
        return sum(min(count, cap or count) for count in counts)

    def _scale(self, step: Step, split: str, cap: int | None = None) -> float:
        """The split's real images for each made-up one."""
        if not step.data:
            return 1.0
        way, each = self.made[step.dataset]
        return self._real(step, split, cap) / (way * min(each, cap or each))

    def _image_bytes(self, step: Step) -> int:
        return 3 * step.lab.data[step.dataset].size ** 2 if step.data else 0
