"""Parameters of the backbones."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from shotlab.core.config import Fraction, Params


class ResNetParams(Params):
    """The defaults are MetaOptNet's ResNet-12 at 32 px.

    DropBlock reaches the rate `dropout` after `drop_block_ramp` steps.
    """

    widths: Annotated[list[PositiveInt], Field(min_length=4, max_length=4)] = [64, 160, 320, 640]
    dropout: Fraction = 0.1
    drop_block_size: PositiveInt = 2
    drop_block_ramp: PositiveInt = 40_000


class StemParams(Params):
    """A trained network: a `hub` model's name or folder, or a file with a ResNet-12's `weights`.

    A name may end in @REVISION, which is a commit, a tag or a branch on the Hub.
    `mean` and `std` are what those weights expect of each channel, for pixels from 0 to 1.
    """

    hub: str | None = None
    weights: str | None = None
    mean: Annotated[list[Fraction], Field(min_length=3, max_length=3)] | None = None
    std: Annotated[list[PositiveFloat], Field(min_length=3, max_length=3)] | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.hub) == bool(self.weights):
            raise ValueError("give either hub or weights")
        if self.hub and (self.mean or self.std):
            raise ValueError("a Hub model brings its own mean and std, so leave them out")
        return self
