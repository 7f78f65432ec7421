"""The costs of the stages of MetAdapt, `best` and the plug-ins, on one data set."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from shotlab.best.member.job import MemberJob
from shotlab.best.member.network import Member
from shotlab.best.network import IMAGES_PER_CLASS, ensemble_of
from shotlab.evaluation.learner import Learner, Pixels
from shotlab.evaluation.protocol import Benchmark
from shotlab.metadapt.controllers.job import ControllerJob
from shotlab.metadapt.controllers.modules import ControlledNetwork
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.learners.learners import FixedLearner
from shotlab.metadapt.search.features import StemFeatures
from shotlab.metadapt.search.job import SearchJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.episode_checks import draws_on
from shotlab.pipeline.forecast.meter import FEW, Meter, made_up
from shotlab.pipeline.layout import shared_root
from shotlab.pipeline.names import BEST, member_model
from shotlab.pipeline.params import TRANSFERRED, Project, controllers_of
from shotlab.pipeline.plugins.recipes import control_of, study_of, training_of
from shotlab.pipeline.scoring import TRAIN_IMAGES_PER_CLASS, learner_of
from shotlab.pipeline.training import NetworkJob
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.plugins.controllers import PluginControlled
from shotlab.plugins.networks import PluginNetwork
from shotlab.pretraining.given import given_network
from shotlab.pretraining.job import PretrainJob
from shotlab.pretraining.network import Network
from shotlab.training.validation import Validation

Counts = dict[str, dict[str, int]]


class MetAdaptForecast:
    """`counts` has the images of each split and class. `scratch` takes a small feature cache."""

    def __init__(
        self, project: Project, dataset: str, counts: Counts, meter: Meter, scratch: Path
    ) -> None:
        self.project, self.dataset, self.counts, self.meter = project, dataset, counts, meter
        self.size, self.seeds, self.scratch = (
            project.data[dataset].size,
            len(project.seeds),
            scratch,
        )
        self.pretrain, self.models = project.pretrain_on(dataset), dict[str, Network]()
        draws = list(draws_on(project, dataset))
        way = max(draw.shape.way for draw in draws)
        members = [member.batch_size for member in project.best_members.values()]
        batch = max([self.pretrain.batch_size, *members])
        each = max(batch // way + 1, *(draw.images_per_class for draw in draws))
        self.images = made_up(dict.fromkeys(map(str, range(way)), each), self.size)
        self.real_val = self._images("val", project.validation.images_per_class)
        self.val_scale = self.real_val / (way * min(each, project.validation.images_per_class))
        episodes = math.ceil(project.validation.episodes / self.val_scale)
        params = project.validation.changed({"episodes": episodes})
        self.validation = Validation(self.images, params, meter.hardware)

    def run(self) -> None:
        project, methods = self.project, self.project.methods_on(self.dataset)
        self._pretrain()
        for method in [None, *(m for m in methods if m in [*project.methods.trained, TRANSFERRED])]:
            self._search(method)
        self._evaluate(
            "evaluate", {method: project.model_of(method) for method in methods}, "pretrain"
        )
        if self.dataset in project.best:
            self._best()
        for name in project.plugins_on(self.dataset):
            self._plugin(name)
            self._evaluate(f"evaluate {name}", {name: name}, name)

    def _pretrain(self) -> None:
        params, views = self.pretrain, self.project.features.views
        if params.stem:
            self.models["pretrain"] = given_network(params, self.size, shared_root())
        else:
            self._train("pretrain", lambda: PretrainJob(self.images, self.validation, params, 0))
        with self.meter.stage("stem features", self.dataset, self.seeds) as cost:
            self.per_image, self.feature_bytes = self._stem_cost("pretrain")
            cost.seconds = self.per_image * views * self._images("train")
        cache = self.scratch / f"{self.dataset}.npy"
        self.features = StemFeatures(
            self.models["pretrain"], self.images, self.validation, 1, cache
        )

    def _search(self, method: str | None) -> None:
        project, name = self.project, method or "search"
        params = project.search_for(method)
        self._train(
            name, lambda: SearchJob(self.features, params, 0), None if method else project.tune
        )
        if method is None or project.has_controllers(method):
            study = None if method else project.tune_controllers
            self._controllers(
                controllers_of(method), name, project.controllers, ControlledNetwork, study
            )

    def _controllers(
        self,
        name: str,
        searched: str,
        params: ControllerParams,
        kind: type[ControlledNetwork],
        study: StudyParams | None,
    ) -> None:
        few, network = params.changed({"validation_episodes": FEW}), self.models[searched]
        assert isinstance(network, SearchedNetwork)
        scale = params.validation_episodes / FEW
        self._train(name, lambda: ControllerJob(self.features, network, few, 0, kind), study, scale)

    def _best(self) -> None:
        members = {}
        for name, params in self.project.best_members.items():
            job = partial(MemberJob, self.images, self.validation, params, 0)
            self._train(member_model(name), job)
            members[name] = cast(Member, self.models[member_model(name)])
        readout, hardware = self.project.best[self.dataset], self.meter.hardware
        join = partial(ensemble_of, members, readout, self.images, hardware)
        with self.meter.stage(BEST, self.dataset, self.seeds) as cost:
            self.models[BEST] = join()
            images = self._images("train", IMAGES_PER_CLASS) + self.real_val
            cost.seconds = self.meter.seconds(join) * images / len(self.images.images)
        self._evaluate(f"evaluate {BEST}", {BEST: BEST}, BEST)

    def _plugin(self, name: str) -> None:
        study = study_of(self.project, name)
        if self.project.plugins.kind(name) == "controller":
            self._controllers(
                name, "search", control_of(self.project, name), PluginControlled, study
            )
            return
        params = training_of(self.project, name)
        hub = None if params.kind == "backbone" else self.models["pretrain"].hub
        job = partial(
            PretrainJob, self.images, self.validation, params, 0, lambda: PluginNetwork(params, hub)
        )
        self._train(name, job, study)

    def _train(
        self,
        name: str,
        make: Callable[[], NetworkJob],
        study: StudyParams | None = None,
        scale: float = 0,
    ) -> None:
        with self.meter.stage(name, self.dataset, self.seeds) as cost:
            job = make()
            self.models[name], seconds = (
                job.network,
                self.meter.training(job, scale or self.val_scale),
            )
            cost.seconds = seconds(job.steps, job.validate_every)
        if isinstance(job, PretrainJob | MemberJob):
            cost.memory += self._images("train") * self.size**2 * 3
        else:
            cost.memory += self.real_val * self.feature_bytes
            cost.seconds += self.seeds * self.real_val * self.per_image
        if study and study.trials:
            trials = study.trials * seconds(study.steps, study.validate_every)
            self.meter.costs.insert(-1, replace(cost, stage=f"tune {name}", runs=1, seconds=trials))

    def _evaluate(self, stage: str, models: dict[str, str | None], stem: str) -> None:
        """`models` has each method's. They share the stem of the model `stem`."""
        per_image, feature_bytes = self._stem_cost(stem)
        params, scored = self.project.evaluate, self._images("val") + self._images("test")
        shapes = [params.shape(shot) for shot in params.shots]
        sample = self._images("train", TRAIN_IMAGES_PER_CLASS)
        views = 1 + any(self._learner(*one).mirrors for one in models.items())
        with self.meter.stage(
            stage, self.dataset, self.seeds, views * scored * feature_bytes
        ) as cost:
            benchmark = Benchmark(self.images, 0, self.meter.hardware)
            cost.seconds = (views * scored + sample) * per_image
            for method, model in models.items():
                learner, cap = self._learner(method, model), self.project.learner(method).episodes
                counts, images = [params.val_episodes, params.test_episodes], scored
                if isinstance(learner, FixedLearner):
                    counts.append(params.val_episodes)
                    images += sample
                embedding, both = (
                    self.meter.seconds(partial(benchmark.metrics, learner, some, learner.batch))
                    for some in ([], shapes)
                )
                episodes = sum(min(count, cap or count) for count in counts)
                cost.seconds += embedding * images / len(self.images.images)
                cost.seconds += max(both - embedding, 0) * episodes / learner.batch

    def _learner(self, method: str, model: str | None) -> Learner:
        if model is None:
            return Pixels()
        return learner_of(self.project, method, self.models[model])

    def _stem_cost(self, model: str) -> tuple[float, int]:
        """An image's seconds in the model's stem, and the bytes of its features."""
        hardware = self.meter.hardware
        stem = hardware.place(self.models[model]).eval().stem
        stored = hardware.store(self.images.images)
        seconds = self.meter.seconds(partial(hardware.in_batches, stem, stored))
        return seconds / len(stored), hardware.in_batches(stem, stored[:1]).nbytes

    def _images(self, split: str, cap: float = math.inf) -> int:
        return int(sum(min(count, cap) for count in self.counts[split].values()))
