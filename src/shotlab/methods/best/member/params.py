"""Parameters of one member, and those of them that a student has too."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from shotlab.core.config import Fraction, Params
from shotlab.data.params import AugmentParams
from shotlab.methods.best.member.compiled.layer import MULTIPLE
from shotlab.training.device import Hardware


class MuonParams(Params):
    """`lr` is Muon's."""

    steps: PositiveInt
    validate_every: PositiveInt = 2000
    keep: Literal["best", "last"] = "best"
    batch_size: Annotated[int, Field(ge=2)] = 256
    micro_batches: PositiveInt = 1
    lr: PositiveFloat = 0.04
    adam_lr: PositiveFloat = 0.004
    augment: AugmentParams = AugmentParams()


class MemberParams(MuonParams):
    """`widths` has the first convolution's, and then each stage's.

    `turned` is the share of a batch that is rotated, for the network to say by how much.
    """

    widths: Annotated[list[PositiveInt], Field(min_length=4, max_length=4)] = [64, 160, 320, 640]
    classifier_hidden: NonNegativeInt = 512
    classifier_layers: PositiveInt = 1
    label_smoothing: Fraction = 0.1
    turned: Fraction = 0.0
    compiled: bool = False

    @model_validator(mode="after")
    def _can_compile(self) -> Self:
        if self.compiled and any(width % MULTIPLE for width in self.widths):
            raise ValueError(f"compiled needs widths that are multiples of {MULTIPLE}")
        return self

    def compiles(self, hardware: Hardware) -> bool:
        return self.compiled and hardware.device == "cpu"
