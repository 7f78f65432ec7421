"""Parameters of the backbones."""

from typing import Annotated

from pydantic import Field, PositiveInt

from shotlab.config import Fraction, Params


class ResNetParams(Params):
    """The defaults are MetaOptNet's ResNet-12 at 32 px."""

    widths: Annotated[list[PositiveInt], Field(min_length=4, max_length=4)] = [64, 160, 320, 640]
    dropout: Fraction = 0.1
    drop_block_size: PositiveInt = 2
    drop_block_ramp: PositiveInt = 40_000
