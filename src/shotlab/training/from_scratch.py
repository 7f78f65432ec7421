"""A learner that is trained from random weights with Adam, and the recipe that trains one."""

from functools import partial
from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, PositiveInt
from torch import nn
from torch.optim import Adam, Optimizer

from shotlab.data.params import AugmentParams, EpisodeShape
from shotlab.heads.scaled import ScaledHead
from shotlab.models.learner import Learner
from shotlab.models.loading import CATALOGUE
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.params import SGDParams
from shotlab.training.pretrain import PretrainJob
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.recipe import Recipe, Run


class AdamParams(SGDParams):
    """`momentum` is Adam's β₁, and `filters` the width of Conv-4."""

    steps: PositiveInt = 2000
    validate_every: PositiveInt = 500
    schedule: Literal["constant", "cosine", "one_cycle", "triangle", "metaoptnet"] = "cosine"
    weight_decay: NonNegativeFloat = 0.0
    filters: PositiveInt = 64


class EpisodicParams(AdamParams):
    """Training on episodes. `validation_episodes` is a cap on `validation.episodes`."""

    episode: EpisodeShape = EpisodeShape(way=5, shot=5, queries=10)
    augment: AugmentParams = AugmentParams(crop_padding=0, jitter=0.0, flip=False)
    validation_episodes: PositiveInt | None = None
    episodes_per_step: PositiveInt = 1


class FromScratch(Learner):
    """A subclass names the type of its parameters as `Params`, and is built as `(params, side)`.

    It trains on episodes if those parameters have an `episode`, and otherwise by classification.
    """

    Params: ClassVar[type[SGDParams]] = EpisodicParams
    adapts = True

    def __init__(
        self, params: Any, side: int, stem: nn.Module, head: ScaledHead | None = None
    ) -> None:
        super().__init__(stem, head=head)
        self.params, self.side = params, side

    def optimizer(self, weights: list[nn.Parameter], params: SGDParams) -> Optimizer:
        return Adam(weights, params.lr, (params.momentum, 0.999), weight_decay=params.weight_decay)

    def configuration(self) -> dict[str, Any]:
        use = f"{type(self).__module__}.{type(self).__name__}"
        method = next((name for name in CATALOGUE if CATALOGUE[name] == use), use)
        own = {"method": method, "params": self.params.model_dump(), "side": self.side}
        return {"catalogue": own}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        stored = configuration["catalogue"]
        return cls(cls.Params.model_validate(stored["params"]), stored["side"])  # type: ignore[call-arg]


def from_scratch(name: str, learner: type[FromScratch], **fields: Any) -> Recipe:
    """The recipe that trains that learner. `fields` are any others of `Recipe`, such as `space`."""
    usual = {
        "params": learner.Params,
        "code": [learner.__module__],
        "parallel": False,
        "memory_advice": f"Lower the filters, or the images of a step, under {name}",
    }
    return Recipe(name, job=partial(_job, learner), **usual | fields)  # type: ignore[arg-type]


def _job(learner: Any, run: Run) -> PretrainJob:
    own, count = run.params, run.validation.params.episodes
    objective = "episodes" if hasattr(own, "episode") else "classification"
    values = {"objective": objective, "episodes_per_step": 1}
    params = PretrainParams.model_validate(
        values | own.model_dump(include=set(PretrainParams.model_fields))
    )
    cap = getattr(own, "validation_episodes", None) or count
    validation = run.validation.changed(episodes=min(count, cap))
    return PretrainJob(run.images, validation, params, run.seed, lambda: learner(own, run.size))
