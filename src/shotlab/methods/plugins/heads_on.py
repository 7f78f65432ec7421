"""Heads on a plug-in backbone: the catalogue's, which need no training, and plug-in ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.method import Method, Scoring
from shotlab.core.recipe import Training
from shotlab.core.step import Step
from shotlab.evaluation.learner import Learner
from shotlab.heads import catalogue
from shotlab.methods import heads
from shotlab.methods.baselines.network import FixedLearner, NetworkRecipe
from shotlab.methods.plugins.building import code_of
from shotlab.methods.plugins.entries import Plugins
from shotlab.methods.plugins.network_recipe import BackboneRecipe, EpisodicRecipe, PluginJob
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.methods.plugins.params import FOLDER, BasedTraining, Plugin
from shotlab.methods.plugins.steps import PluginStep
from shotlab.training.checkpoints import State
from shotlab.training.loop import Session


class OnBackbone(PluginStep):
    """Its name is the backbone's."""

    def __init__(self, *cell: Any, **named: Any) -> None:
        super().__init__(*cell, **named)
        self.over = {**self.over, "m": "${plugins.heads_on}"}
        self.place = f"plugins.heads_on.{self.name}"

    @property
    def backbone(self) -> BackboneRecipe:
        return self.beside(BackboneRecipe)

    @property
    def plugins(self) -> Plugins:
        return self.lab.section("plugins", Plugins)


class HeadTraining(OnBackbone, NetworkRecipe):
    """One model for each plug-in head, as on the pre-trained network, but with no study."""

    role = artifact = "heads_train"
    section = "search"

    @property
    def params(self) -> dict[str, BasedTraining]:
        base = self.backbone.params
        shared = base.model_dump(include={"pool", "augment"})
        shared |= {"stem": None, "base": base.model_dump(include=set(Plugin.model_fields))}
        listed = self.plugins.heads_on[self.name]
        own = (
            EpisodicRecipe(self.lab, self.dataset, self.seed, name, "head")
            for name in listed
            if name in self.plugins.heads
        )
        return {
            one.name: BasedTraining(**one.params.model_dump() | shared).changed(one.entry.training)
            for one in own
        }

    @property
    def logged(self) -> Changes:
        return {
            "heads": {name: one.model_dump() for name, one in self.params.items()}
        } | self.context

    def starts_from(self) -> Sequence[Step]:
        return [self.backbone]

    def draws(self) -> Iterator[Draw]:
        yield from super().draws()
        for name, params in self.params.items():
            yield Draw("train", params.episode, f"plugins.heads.{name}")

    def trainings(self) -> Iterator[Training]:
        for name, params in self.params.items():
            codes = {"code": code_of(params.use), "base.code": code_of(params.base.use)}
            yield Training(self._job(params.changed(codes)), name)

    def _job(self, params: BasedTraining) -> PluginJob:
        start = self.backbone.load()
        return PluginJob(
            self.images,
            self.validation,
            params,
            self.training_seed,
            lambda: PluginNetwork(params, None, start),
        )

    def fit(self, training: Training, session: Session) -> State:
        return super().fit(training, replace(session, keep_last=training.job.params.keep == "last"))

    def save(self, training: Training) -> Changes:
        training.job.network.save(self.model_file(training.name), self.fingerprint, self.size)
        return {}

    @property
    def sections(self) -> list[str]:
        return [*super().sections, "plugins.heads", self.place]

    @property
    def inputs(self) -> list[Path]:
        """dvc.yaml cannot know which heads these are, so any plug-in's code counts."""
        return [*super().inputs, Path(FOLDER)]

    @property
    def product(self) -> list[Path]:
        return [self.folder / "models"]

    @property
    def outputs(self) -> dict[str, list[Path]]:
        return super().outputs | {"plots": [self.folder / "curves"]}


@dataclass(frozen=True)
class TrainedHead(Method):
    recipes: tuple[HeadTraining]
    head: str

    def learner(self, scoring: Scoring) -> Learner:
        network = PluginNetwork.load(self.recipes[0].model_file(self.head))
        return FixedLearner(scoring.hardware.place(network))

    @property
    def params(self) -> Changes:
        return {"head": self.head}


class HeadsOnScoring(OnBackbone, heads.HeadScoring):
    """Its methods are named `BACKBONE_HEAD`."""

    role = "heads_evaluate"

    def __init__(self, *cell: Any, **named: Any) -> None:
        super().__init__(*cell, **named)
        self.branch = f"{self.branch}/heads"

    def offered(self) -> Sequence[Method]:
        return [self._method(head) for head in self.plugins.heads_on[self.name]]

    def _method(self, head: str) -> Method:
        name = f"{self.name}_{head}"
        if head in self.plugins.heads:
            return TrainedHead(name, (self.beside(HeadTraining),), head)
        entry = {"head": head} | self.lab.section(heads.SECTION, heads.Entries).get(head, {})
        return heads.HeadMethod(name, cast(Any, (self.backbone,)), entry)

    def lists(self, name: str) -> bool:
        return True

    def needs(self) -> Sequence[Step]:
        return [self.backbone, self.beside(HeadTraining)]

    @cached_property
    def features(self) -> heads.Features:
        return heads.Features(self.hardware.place(self.backbone.load()))

    @property
    def label(self) -> str:
        return f"{self.name} {self.role}"

    @property
    def inputs(self) -> list[Path]:
        """The folder has the backbone, and the heads that were trained on it, if there are any."""
        return [*self.images, self.backbone.folder.parent]

    @property
    def sections(self) -> list[str]:
        return [*super().sections, self.place]


def problems(plugins: Plugins, variants: Changes) -> Iterator[str]:
    known = dict.fromkeys([*plugins.heads, *variants, *catalogue.HEADS])
    for backbone, listed in plugins.heads_on.items():
        if backbone not in plugins.backbones:
            yield f"plugins.heads_on has {backbone}, which is not under plugins.backbones. Add it."
        for head in listed:
            if head not in known:
                yield (
                    f'plugins.heads_on.{backbone}: there is no head "{head}". '
                    f"Choose from {', '.join(known)}."
                )
