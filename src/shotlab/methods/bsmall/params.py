"""The parameters of one training of MAML or B-SMALL."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from shotlab.core.config import Fraction, Params
from shotlab.data.params import EpisodeShape, Way


class Architecture(Params):
    """A network's shape. `size` is the side of `conv4`'s images."""

    kind: Literal["mlp", "conv4"]
    width: PositiveInt
    outputs: PositiveInt = 1
    size: PositiveInt | None = None


class DropoutParams(Params):
    """Variational dropout. The KL's weight rises tenfold over the share `kl_ramp` of the steps.

    It ends at `kl_weight`. With `kl_ramp: stairs` it rises as in the authors' code: from a fifth,
    by a tenth after the first step and after each sixtieth of the steps.

    log σ starts at `log_sigma`, and has its own outer rate, `log_sigma_lr`.
    """

    kl_weight: NonNegativeFloat = 1e-5
    kl_ramp: Annotated[float, Field(gt=0, le=1)] | Literal["stairs"] = 0.15
    log_sigma: float = -8.0
    log_sigma_lr: PositiveFloat = 0.001

    def weight_at(self, done: float) -> float:
        if self.kl_ramp == "stairs":
            return self.kl_weight * min(2 + math.ceil(round(60 * done, 9)), 10) / 10
        return self.kl_weight * min(0.1 + 0.9 * done / self.kl_ramp, 1)


class MetaParams(Params):
    """Meta-training, which takes `inner_steps` on a task. The trained model takes `test_steps`.

    `lr`, `schedule` and `weight_decay` are the outer AdamW's. `first_order` treats the inner
    gradients as constants. `width` counts filters or hidden units, and `zero_head` starts the last
    layer at zero. `compiled` takes the step in C++, on a CPU.

    With `sparsity`, in percent, B-SMALL is pruned that far, by log α. Without it, the weights with
    log α > 3 are pruned. MAML is pruned to `sparsity` too, by magnitude, if `prune_at` says after
    which share of its steps. The rest then retrain it.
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
    """Meta-training on images. `shot` and `queries` count the images of each class.

    Training sees only so many `classes`, and `images` of each, if those are given. All seeds get
    the same ones. `unit_dropout` is ordinary dropout after each block.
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
    """One Conv-4's training, with all that a study may change. Without `dropout` it is MAML."""

    dropout: DropoutParams | None = None


class SinusoidModel(MetaParams):
    dropout: DropoutParams | None = None
