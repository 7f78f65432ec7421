"""Parameters of the readout."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from shotlab.config import Distinct, Params

View = Literal["whole", "zoomed", "close", "up_left", "down_right"]


class StageReadout(Params):
    """`focus` and `blur` are in cells of the grid. A `whitening` of 0.5 is a full one."""

    weight: PositiveFloat = 1.0
    focus: PositiveFloat = 2.0
    blur: PositiveFloat = 1.2
    whitening: Annotated[float, Field(ge=0, le=0.5)] = 0.25


class BestParams(Params):
    """Each of `members` is read at two stages, for each number of quarter `turns` of the image.

    Each reading is a mean over the `views` and, with `mirror`, those of the mirror image.
    `ridge` is the penalty of a ridge head, which then takes the place of the prototypes.
    """

    members: Annotated[Distinct[str], Field(min_length=1)]
    turns: Annotated[Distinct[Annotated[int, Field(ge=0, le=3)]], Field(min_length=1)] = [0]
    views: Annotated[Distinct[View], Field(min_length=1)] = ["whole"]
    mirror: bool = True
    middle: StageReadout = StageReadout()
    last: StageReadout = StageReadout()
    ridge: PositiveFloat | None = None
