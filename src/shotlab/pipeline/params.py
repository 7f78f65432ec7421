"""The typed model of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from shotlab.config import Distinct, Params
from shotlab.data.params import ValidationParams
from shotlab.evaluation.params import EpisodeCount, ProtocolParams
from shotlab.metadapt.controllers.params import ControllerParams
from shotlab.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.metadapt.search.params import SearchParams
from shotlab.pipeline.bsmall.params import BsmallParams
from shotlab.pipeline.names import Changes, Dataset, ImageDataset, Name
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

    datasets: Distinct[ImageDataset] = []
    search: Changes = {}


class LearnerParams(AdaptationParams):
    """`model` is a stage, or `own` for the method's ablation or transfer. `episodes` is a cap."""

    model: Literal["pixels", "pretrain", "search", "controllers", "own"] = "own"
    episodes: EpisodeCount | None = None


class EvaluateParams(ProtocolParams):
    finetune: FinetuneParams = FinetuneParams()
    oracle: OracleParams = OracleParams()
    learners: dict[Name, LearnerParams]


class Project(Params):
    profile: Name
    seeds: Annotated[Distinct[NonNegativeInt], Field(min_length=1)]
    datasets: Annotated[Distinct[ImageDataset], Field(min_length=1)]
    methods: MethodLists
    hardware: HardwareParams
    data: dict[Dataset, DataParams]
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

    def pretrain_on(self, dataset: Dataset) -> PretrainParams:
        return self.pretrain.changed(self.data[dataset].pretrain)

    def search_for(self, method: str | None, tuned: Changes | None = None) -> SearchParams:
        """The search as written, then a study's winner, then what the method changes."""
        search = self.search.changed(tuned or {})
        if method == TRANSFERRED:
            return search.changed(self.transfer.search | {"alpha_update": "none"})
        return search.changed(self.ablate[method]) if method else search

    def methods_on(self, dataset: Dataset) -> list[str]:
        methods = list(self.methods.main)
        if dataset == self.datasets[0]:
            methods += self.methods.first_dataset + self.methods.trained
        if dataset in self.transfer.datasets:
            methods.append(TRANSFERRED)
        return methods

    def learner(self, method: str) -> LearnerParams:
        return self.evaluate.learners.get(method, LearnerParams())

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


def controllers_of(method: str | None) -> str:
    return f"{method}-controllers" if method else "controllers"
