"""Parameters of the evaluation protocol."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from shotlab.core.config import Distinct, Fraction, Name, Params
from shotlab.data.params import EpisodeShape, Shots, Way

# An interval needs two.
EpisodeCount = Annotated[int, Field(ge=2)]


class ProtocolParams(Params):
    way: Way = 5
    shots: Shots = [1, 5]
    queries: PositiveInt = 15
    test_episodes: EpisodeCount = 2000
    val_episodes: EpisodeCount = 2000
    seed: NonNegativeInt = 0

    def shape(self, shot: int) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=shot, queries=self.queries)


class AlsoParams(Params):
    """`imbalance` is the concentration of the Dirichlet distribution of the queries' classes.

    `methods` are those to score so, or none for all.
    """

    ways: Distinct[Way] = []
    imbalance: PositiveFloat | None = None
    datasets: Distinct[Name] = []
    methods: Distinct[Name] = []


class AdaptationParams(Params):
    """`alpha` says where a task's α comes from. `shuffled` and `oracle` are controls."""

    alpha: Literal["fixed", "controllers", "shuffled", "oracle"] = "fixed"
    flip: bool = False
    finetune: bool = False

    @property
    def adapts(self) -> bool:
        return self.alpha != "fixed" or self.flip or self.finetune

    @property
    def needs_controllers(self) -> bool:
        return self.alpha in ("controllers", "shuffled")


class FinetuneParams(Params):
    steps: PositiveInt = 10
    lr: PositiveFloat = 0.001
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4


class OracleParams(Params):
    """Adam steps on α, against `extra_images` more labelled images of each class."""

    steps: PositiveInt = 20
    lr: PositiveFloat = 0.3
    extra_images: PositiveInt = 20


class LearnerParams(AdaptationParams):
    """`model` is a stage, or `own` for the method's ablation or transfer. `episodes` is a cap."""

    model: Literal["pixels", "pretrain", "search", "controllers", "own"] = "own"
    episodes: EpisodeCount | None = None


class EvaluateParams(ProtocolParams):
    finetune: FinetuneParams = FinetuneParams()
    oracle: OracleParams = OracleParams()
    learners: dict[Name, LearnerParams] = {}
