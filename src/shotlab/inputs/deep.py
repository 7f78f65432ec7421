"""Pixels that are stored in 16 bits, of which a camera may use only the lowest 10 or 12."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

FULL_BITS = 16
# A few values above the range are highlights, and become white. More mean another range.
MOST_CLIPPED = 0.01
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")


def deep_values(image: Image.Image, reopen: Callable[[], Image.Image] | None) -> np.ndarray | None:
    """(height, width) greys or (height, width, channels) colours. None for an 8-bit image.

    Pillow has no mode for deep colour, and decodes each value's top byte. The file is therefore
    decoded again as if its bytes came in the other order, which gives the bottom byte.
    """
    if image.mode[0] == "I":
        return np.asarray(image)
    tiles = getattr(image, "tile", [])
    if not (reopen and tiles and all(DEEP_COLOUR.fullmatch(_layout(tile)) for tile in tiles)):
        return None
    with reopen() as other:
        other.tile = [_other_order(tile) for tile in tiles]  # type: ignore[attr-defined]
        return np.asarray(image).astype(np.uint16) << 8 | np.asarray(other)


def colours(values: np.ndarray) -> np.ndarray:
    """Without the opacity, which spans all 16 bits whatever the camera."""
    return values[..., :3] if values.ndim == 3 else values


def eight_bit(values: np.ndarray, bits: int) -> np.ndarray:
    top, light = 2**bits - 1, colours(values)
    if light.min() < 0 or light.max() >= 2**FULL_BITS:
        raise ValueError(
            f"its values run from {light.min()} to {light.max()}, and must lie between 0 and 65535"
        )
    if (light > top).mean() > MOST_CLIPPED:
        raise ValueError(
            f"its values reach {light.max()}, and {bits} bits end at {top}. Give the camera's "
            "depth as --bits"
        )
    scaled = (values.clip(max=top).astype(np.float32) * (255 / top)).round().astype(np.uint8)
    if light.shape != values.shape:
        scaled[..., 3] = values[..., 3] >> 8
    return scaled


def _layout(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _other_order(tile: Any) -> Any:
    layout = _layout(tile)
    big = layout[-1] == "B" or (layout[-1] == "N" and sys.byteorder == "big")
    other = layout[:-1] + ("L" if big else "B")
    return tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
