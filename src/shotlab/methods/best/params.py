"""Parameters of the readout."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shotlab.core.config import Distinct, Params

View = Literal["whole", "zoomed", "up_left", "down_right"]
Turns = Annotated[Distinct[Annotated[int, Field(ge=0, le=3)]], Field(min_length=1)]
GRID = 4


class StageReadout(Params):
    """`focus` and `blur` are in cells of the grid. A `whitening` of 0.5 is a full one."""

    weight: PositiveFloat = 1.0
    focus: PositiveFloat = 2.0
    blur: PositiveFloat = 1.2
    whitening: Annotated[float, Field(ge=0, le=0.5)] = 0.25


class ResemblanceParams(Params):
    """`weight` is relative to that of all the readouts together."""

    weight: PositiveFloat
    layers: PositiveInt = 3
    width: PositiveInt = 256
    steps: PositiveInt = 600


class BestParams(Params):
    """Each of `members` is read at two stages: upright, or after each of its quarter `turns`.

    Each reading is a mean over the `views` and, with `mirror`, those of the mirror image.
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
