"""Parameters of the networks and of meta-training."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from shotlab.core.config import Fraction, Params
from shotlab.data.params import EpisodeShape, Way


class Architecture(Params):
    """`size` is the side of `conv4`'s images."""

    kind: Literal["mlp", "conv4"]
    width: PositiveInt
    outputs: PositiveInt = 1
    size: PositiveInt | None = None


class DropoutParams(Params):
    """The KL's weight rises from a tenth of `kl_weight` over the share `kl_ramp` of training."""

    kl_weight: NonNegativeFloat = 1e-5
    kl_ramp: Annotated[float, Field(gt=0, le=1)] = 0.15
    log_sigma: float = -8.0
    log_sigma_lr: PositiveFloat = 0.001

    def weight_at(self, done: float) -> float:
        return self.kl_weight * min(0.1 + 0.9 * done / self.kl_ramp, 1)


class MetaParams(Params):
    """Training takes `inner_steps` on a task, and the trained model takes `test_steps`.

    With `sparsity`, in percent, B-SMALL is pruned that far, by log α. So is MAML, by magnitude,
    if `prune_at` says after which share of its steps. The others then retrain it.
    """

    steps: PositiveInt
    validate_every: PositiveInt
    keep: Literal["best", "last"] = "best"
    validation_tasks: PositiveInt = 200
    tasks_per_step: PositiveInt
    micro_batches: PositiveInt = 1
    lr: PositiveFloat = 0.001
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: NonNegativeFloat = 0.0
    inner_steps: PositiveInt
    inner_lr: PositiveFloat = 0.01
    test_steps: PositiveInt = 10
    first_order: bool = False
    compiled: bool = False
    width: PositiveInt
    init: Literal["torch", "kaiming", "zero_head"] = "torch"
    shot: PositiveInt
    queries: PositiveInt
    sparsity: Annotated[float, Field(ge=0, lt=100)] | None = None
    prune_at: Fraction | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.prune_at is not None and self.sparsity is None:
            raise ValueError("prune_at needs a sparsity to prune to")
        if self.compiled and self.width % 8:
            raise ValueError("compiled needs a width that is a multiple of 8")
        return self


class ClassificationParams(MetaParams):
    """`shot` and `queries` count the images of each class.

    Training sees only so many `classes`, and `images` of each, if those are given.
    """

    way: Way = 5
    shot: PositiveInt = 1
    classes: PositiveInt | None = None
    images: PositiveInt | None = None
    unit_dropout: Fraction = 0.0

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.compiled and self.width % 16:
            raise ValueError("compiled needs a number of filters, width, that is a multiple of 16")
        if self.classes and self.classes < self.way:
            raise ValueError(f"{self.classes} classes are too few for a way of {self.way}")
        if self.images and self.images < self.shot + self.queries:
            raise ValueError(f"{self.images} images are fewer than shot and queries together")
        return self

    @property
    def shape(self) -> EpisodeShape:
        return EpisodeShape(way=self.way, shot=self.shot, queries=self.queries)

    @property
    def name(self) -> str:
        return f"{self.way}way-{self.shot}shot"


class ImageModel(ClassificationParams):
    """All that a study may change. Without `dropout` it is MAML."""

    dropout: DropoutParams | None = None


class SinusoidModel(MetaParams):
    dropout: DropoutParams | None = None
