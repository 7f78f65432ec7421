"""The typed model of params.yaml."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from shotlab.best.member.params import MemberParams
from shotlab.best.params import BestParams
from shotlab.config import Distinct, Params
from shotlab.data.params import ValidationParams
from shotlab.evaluation.params import EpisodeCount, ProtocolParams
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall.params import BsmallParams
from shotlab.pipeline.layout import Layout
from shotlab.pipeline.names import BEST, READOUT, Changes, Name
from shotlab.pipeline.own_data.params import OwnData
from shotlab.pipeline.plugins.params import Plugins
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.pretraining.params import PretrainParams
from shotlab.training.params import HardwareParams

TRANSFERRED = "metadapt_transferred"


class DataParams(Params):
    """`pretrain` lists what differs on this data set from the top-level `pretrain`."""

    size: Annotated[int, Field(ge=16, le=256)]
    pretrain: Changes = {}


class MethodLists(Params):
    """`main` is scored on every data set, and the other lists on the first."""

    main: Distinct[Name]
    first_dataset: Distinct[Name] = []
    ablate: Distinct[Name] = []
    ablate_with_controllers: Distinct[Name] = []

    @property
    def trained(self) -> list[str]:
        return self.ablate + self.ablate_with_controllers


class FeatureParams(Params):
    views: PositiveInt = 4


class TransferParams(Params):
    """The first data set's α goes to each of `datasets`. `search` lists what else differs."""

    datasets: Distinct[Name] = []
    search: Changes = {}


class LearnerParams(AdaptationParams):
    """`model` is a stage, or `own` for the method's ablation or transfer. `episodes` is a cap."""

    model: Literal["pixels", "pretrain", "search", "controllers", "own"] = "own"
    episodes: EpisodeCount | None = None


class EvaluateParams(ProtocolParams):
    finetune: FinetuneParams = FinetuneParams()
    oracle: OracleParams = OracleParams()
    learners: dict[Name, LearnerParams]


class ParallelParams(Params):
    """`processes` is for each host. Several `hosts` meet at `rendezvous`, as HOST:PORT."""

    processes: PositiveInt = 1
    hosts: PositiveInt = 1
    rendezvous: str | None = None

    @model_validator(mode="after")
    def _can_meet(self) -> Self:
        if self.hosts > 1 and not re.fullmatch(r"\S+:\d+", self.rendezvous or ""):
            raise ValueError("several hosts need a rendezvous, as HOST:PORT of one of them")
        return self


class Project(Params):
    profile: Name
    seeds: Annotated[Distinct[NonNegativeInt], Field(min_length=1)]
    datasets: Annotated[Distinct[Name], Field(min_length=1)]
    methods: MethodLists
    hardware: HardwareParams
    data: dict[Name, DataParams]
    validation: ValidationParams
    pretrain: PretrainParams
    features: FeatureParams
    tune: StudyParams
    search: SearchParams
    tune_controllers: StudyParams
    controllers: ControllerParams
    ablate: dict[Name, Changes]
    transfer: TransferParams
    evaluate: EvaluateParams
    bsmall: BsmallParams
    best: dict[Name, BestParams] = {}
    best_members: dict[Name, MemberParams] = {}
    own_data: dict[Name, OwnData] = {}
    plugins: Plugins = Plugins()
    parallel: ParallelParams = ParallelParams()

    def pretrain_on(self, dataset: str) -> PretrainParams:
        return self.pretrain.changed(self.data[dataset].pretrain)

    def search_for(self, method: str | None, tuned: Changes | None = None) -> SearchParams:
        """The search as written, then a study's winner, then what the method changes."""
        search = self.search.changed(tuned or {})
        if method == TRANSFERRED:
            return search.changed(self.transfer.search | {"alpha_update": "none"})
        return search.changed(self.ablate[method]) if method else search

    def methods_on(self, dataset: str) -> list[str]:
        methods = list(self.methods.main)
        if dataset == self.datasets[0]:
            methods += self.methods.first_dataset + self.methods.trained
        if dataset in self.transfer.datasets:
            methods.append(TRANSFERRED)
        return methods

    def plugins_on(self, dataset: str) -> list[str]:
        return self.plugins.names if dataset == self.datasets[0] else []

    def apart_on(self, dataset: str) -> list[str]:
        """The methods that have stages of their own."""
        return [BEST] * (dataset in self.best) + self.plugins_on(dataset)

    def branch_of(self, dataset: str, method: str | None) -> Layout | None:
        """Where such a method has its files, so that adding one reruns nothing else."""
        if method not in self.apart_on(dataset):
            return None
        return Layout(
            self.profile, dataset, f"plugins/{method}" if self.plugins.kind(method) else BEST
        )

    def learner(self, method: str) -> LearnerParams:
        learner = self.evaluate.learners.get(method, LearnerParams())
        if self.plugins.kind(method) == "controller":
            return learner.changed(
                {"alpha": "controllers"} | learner.model_dump(exclude_unset=True)
            )
        return learner

    def has_controllers(self, method: str) -> bool:
        with_own = [*self.methods.ablate_with_controllers, TRANSFERRED]
        model = self.learner(method).model
        return model == "controllers" or (model == "own" and method in with_own)

    def model_of(self, method: str) -> str | None:
        """The name of the trained model that the method is scored with."""
        model = self.learner(method).model
        if model == "own":
            return controllers_of(method) if self.has_controllers(method) else method
        return None if model == "pixels" else model

    def model_file(self, dataset: str, method: str, seed: int) -> Path | None:
        if branch := self.branch_of(dataset, method):
            return branch.model("train" if self.plugins.kind(method) else READOUT, seed)
        name = self.model_of(method)
        return Layout(self.profile, dataset).model(name, seed) if name else None


def controllers_of(method: str | None) -> str:
    return f"{method}-controllers" if method else "controllers"
