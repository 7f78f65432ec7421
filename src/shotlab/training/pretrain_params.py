"""Parameters of pre-training."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from shotlab.core.config import Fraction
from shotlab.data.params import AugmentParams, EpisodeShape
from shotlab.models.native.compiled_layer import check_widths
from shotlab.models.params import ResNetParams, StemParams
from shotlab.training.params import SGDParams


class PretrainParams(SGDParams):
    """The training of ResNet-12, which is MetAdapt's baseline and gives it its stem.

    A step takes `episodes_per_step` episodes, or `batch_size` images for `classification`.
    That classifier has `classifier_layers` hidden layers that are `classifier_hidden` wide, or none
    at 0. With `stem_loss`, a second one reads ResNet-12's stem, and its loss has that weight.
    Episodes have neither.

    With `muon_lr`, Muon moves ResNet-12's convolutions at that rate, and AdamW replaces SGD for the
    other weights, at `lr`. A plug-in backbone then has AdamW for all of its own.

    The `head` takes pooled features with `pool`, and else flattened ones. With `normalise` it
    centres them on the support's mean, and scales them to length 1. Later stages keep that head.

    ResNet-12's stem gives maps an eighth the size of the image. Any that are wider than `stem_side`
    are averaged to it. At 4, the last block costs the same at every image size.

    With a `stem`, nothing is trained. `compiled` trains ResNet-12's 3×3 convolutions in C++, in
    float32. It needs GCC and widths that are multiples of 16, and is ignored on a GPU.
    """

    ADDED = ("compiled", "classifier_layers", "stem_loss", "muon_lr", "stem_side")

    stem: StemParams | None = None
    objective: Literal["episodes", "classification"] = "episodes"
    backbone: ResNetParams = ResNetParams()
    stem_side: Annotated[int, Field(ge=2)] | None = None
    head: Literal["svm", "prototypes"] = "svm"
    pool: bool = False
    normalise: bool = False
    augment: AugmentParams = AugmentParams()
    label_smoothing: Fraction = 0.0
    batch_size: Annotated[int, Field(ge=2)] = 128
    classifier_hidden: NonNegativeInt = 0
    classifier_layers: PositiveInt = 1
    stem_loss: NonNegativeFloat = 0.0
    muon_lr: PositiveFloat | None = None
    episode: EpisodeShape = EpisodeShape()
    episodes_per_step: PositiveInt = 4
    compiled: bool = False

    @model_validator(mode="after")
    def _can_compile(self) -> Self:
        if self.compiled:
            check_widths(self.backbone.widths)
        return self

    @model_validator(mode="after")
    def _pools_a_hub_model(self) -> Self:
        if self.on_hub and not self.pool:
            raise ValueError("a Hub model's own features are pooled ones, so pool must be true")
        if self.on_hub and self.stem_side:
            raise ValueError(
                "a Hub model's maps are always averaged to 4×4, so leave stem_side out"
            )
        return self

    @property
    def on_hub(self) -> bool:
        return bool(self.stem and self.stem.hub)

    @property
    def pixel_statistics(self) -> tuple[list[float] | None, list[float] | None]:
        return (self.stem.mean, self.stem.std) if self.stem else (None, None)
