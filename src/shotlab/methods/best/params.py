"""The parameters of `best`: of its members' training, and of their readout."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from shotlab.core.config import Distinct, Fraction, Params
from shotlab.data.params import AugmentParams
from shotlab.models.native.compiled_layer import check_widths
from shotlab.training.device import Hardware


class MuonParams(Params):
    """The training of a member or a student. `lr` is Muon's rate, and `adam_lr` AdamW's."""

    steps: PositiveInt
    validate_every: PositiveInt = 2000
    keep: Literal["best", "last"] = "best"
    batch_size: Annotated[int, Field(ge=2)] = 256
    micro_batches: PositiveInt = 1
    lr: PositiveFloat = 0.04
    adam_lr: PositiveFloat = 0.004
    augment: AugmentParams = AugmentParams()


class MemberParams(MuonParams):
    """One member. `widths` has the channels of its first convolution, and then of each stage.

    `turned` is the share of a batch that is rotated, for the network to say by how much.
    `classifier_layers` counts hidden layers. `compiled` needs widths that are multiples of 16.
    """

    widths: Annotated[list[PositiveInt], Field(min_length=4, max_length=4)] = [64, 160, 320, 640]
    classifier_hidden: NonNegativeInt = 512
    classifier_layers: PositiveInt = 1
    label_smoothing: Fraction = 0.1
    turned: Fraction = 0.0
    compiled: bool = False

    @model_validator(mode="after")
    def _can_compile(self) -> Self:
        if self.compiled:
            check_widths(self.widths)
        return self

    def compiles(self, hardware: Hardware) -> bool:
        return self.compiled and hardware.device == "cpu"


View = Literal["whole", "zoomed", "up_left", "down_right"]
Turns = Annotated[Distinct[Annotated[int, Field(ge=0, le=3)]], Field(min_length=1)]
GRID = 4


class StageReadout(Params):
    """One stage's readout. `focus` and `blur` are in grid cells. A `whitening` of 0.5 is full."""

    weight: PositiveFloat = 1.0
    focus: PositiveFloat = 2.0
    blur: PositiveFloat = 1.2
    whitening: Annotated[float, Field(ge=0, le=0.5)] = 0.25


class ResemblanceParams(Params):
    """The resemblance vector. Its `weight` is relative to that of all the readouts together.

    Too high a one does harm. Its classifier has `layers` of `width`, and takes `steps` batches.
    """

    weight: PositiveFloat
    layers: PositiveInt = 3
    width: PositiveInt = 256
    steps: PositiveInt = 600


class BestParams(Params):
    """How the members are read, and the head that classifies the result.

    Each of `members` is read at two stages: upright, or after each of its quarter `turns`.
    Each reading is a mean over the `views` and, with `mirror`, those of the mirror image.
    `zoomed` cuts 10% from each edge.
    It keeps as many numbers for a channel as there are `patterns`.
    `resemblance` is learnt from the last stage of the first reading.
    `ridge` is the penalty of a ridge head, which then takes the place of the prototypes.
    In the centre of a task, the training classes' mean counts as `centre_prior` support images.
    """

    members: Annotated[Distinct[str], Field(min_length=1)]
    turns: dict[str, Turns] = {}
    views: Annotated[Distinct[View], Field(min_length=1)] = ["whole"]
    mirror: bool = True
    patterns: Annotated[int, Field(ge=1, le=GRID**2)] = 8
    middle: StageReadout = StageReadout()
    last: StageReadout = StageReadout()
    resemblance: ResemblanceParams | None = None
    ridge: PositiveFloat | None = None
    centre_prior: NonNegativeFloat = 0.0

    @property
    def readings(self) -> list[tuple[int, int]]:
        """Each member's place in the list, with each of its turns."""
        members = enumerate(self.members)
        return [(place, turn) for place, name in members for turn in self.turns.get(name, [0])]
