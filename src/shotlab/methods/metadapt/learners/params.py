"""Parameters of test-time adaptation."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from shotlab.core.config import Fraction, Name, Params
from shotlab.evaluation.params import EpisodeCount, ProtocolParams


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
