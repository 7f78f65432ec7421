"""The region of each image that a classifier looks at."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from shotlab.errors import ShotlabError

Box = tuple[int, int, int, int]
# Width and height.
Size = tuple[int, int]


class Crop(NamedTuple):
    """In pixels of the upright image or, if none is above 1, in shares of its sides."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, given: str | Sequence[float] | None) -> Self | None:
        if given is None:
            return None
        try:
            words = (
                re.split(r"\s*[,;\s]\s*", given.strip("()[] ")) if isinstance(given, str) else given
            )
            crop = cls(*map(float, words))
        except (TypeError, ValueError):
            raise ShotlabError(
                f"The crop is {given}. Give four numbers, as LEFT,TOP,RIGHT,BOTTOM: pixels such as "
                "100,0,900,600, or shares of the sides such as 0.1,0,0.9,1."
            ) from None
        if not (0 <= crop.left < crop.right < math.inf and 0 <= crop.top < crop.bottom < math.inf):
            raise ShotlabError(
                f"The crop {crop} holds nothing. Give LEFT,TOP,RIGHT,BOTTOM from the top left "
                "corner, with RIGHT above LEFT and BOTTOM above TOP."
            )
        if not (crop.in_shares or all(side.is_integer() for side in crop)):
            raise ShotlabError(
                f"The crop {crop} mixes pixels and shares. Give whole pixels, or four shares."
            )
        return crop

    @property
    def in_shares(self) -> bool:
        return max(self) <= 1

    def __str__(self) -> str:
        return ",".join(f"{side:g}" for side in self)


def region(crop: Crop | None, size: Size) -> Box:
    """The pixels that a crop takes from an image of that size."""
    width, height = size
    if crop is None:
        return 0, 0, width, height
    scales = size * 2 if crop.in_shares else (1,) * 4
    left, top, right, bottom = (round(x * scale) for x, scale in zip(crop, scales, strict=True))
    if not (left < right <= width and top < bottom <= height):
        raise ValueError(f"it has {width} × {height} pixels, too few for the crop {crop}")
    return left, top, right, bottom
