"""What a Transformers model's own processor does to pixels, in a form that ONNX can hold."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

log = logging.getLogger(__name__)

USUAL_RESOLUTION = 224
# Black and white give each channel's scale. The others show the channels' order, and check both.
COLOURS = np.array([(0, 0, 0), (255, 255, 255), (200, 90, 10), (30, 160, 120)])


class Pixels(NamedTuple):
    """The model takes (x − mean) / std, for x from 0 to 1, and was made for squares of `side`.

    With `bgr`, blue comes first, in `mean` and `std` too.
    """

    side: int
    mean: list[float]
    std: list[float]
    bgr: bool = False

    def applied(self, colours: np.ndarray) -> np.ndarray:
        """colours: (colours, RGB), from 0 to 255."""
        return ((colours[:, ::-1] if self.bgr else colours) / 255 - self.mean) / self.std


def measured(folder: Path) -> Pixels:
    """Run the processor on plain colours. Its settings alone leave too much to its class."""
    from transformers import AutoConfig, AutoImageProcessor

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    # A processor that does not resize passes this size on.
    side = side_of(getattr(config, "image_size", None) or USUAL_RESOLUTION)
    images = [Image.new("RGB", (side, side), tuple(colour)) for colour in COLOURS.tolist()]
    values = processor(images, return_tensors="pt")["pixel_values"].double().numpy()
    if values.ndim == 4 and values.shape[1] == 3:
        height, width = values.shape[2:]
        found = values[:, :, height // 2, width // 2]
        std = 1 / (found[1] - found[0])
        for bgr in (False, True):
            pixels = Pixels(height, _rounded(-found[0] * std), _rounded(std), bgr)
            if _agree(pixels.applied(COLOURS), found):
                return pixels
    raise ValueError("its processor does more than resize, scale and reorder three channels")


def as_first_stored(settings: Mapping[str, Any], folder: Path) -> Pixels:
    """The pixels of a file that records none. Its head was fitted to these, so they stay."""
    side = side_of(settings.get("crop_size") or settings.get("size") or USUAL_RESOLUTION)
    pixels = Pixels(side, [0.0], [1.0])
    if settings.get("do_normalize", True):
        pixels = Pixels(side, settings["image_mean"], settings["image_std"])
    with suppress(Exception):  # The file must open even if its processor does not.
        if not _agree(pixels.applied(COLOURS), measured(folder).applied(COLOURS)):
            log.warning(
                "This file is from an earlier shotlab, which did not scale or order the colours "
                "as its pretrained model expects. It answers as it did. Fit or train it again "
                "to get the model's full accuracy."
            )
    return pixels


def side_of(size: int | Sequence[int] | Mapping[str, int]) -> int:
    if isinstance(size, Mapping):
        return size.get("height") or size["shortest_edge"]
    return size if isinstance(size, int) else size[0]


def _rounded(values: np.ndarray) -> list[float]:
    """Without the processor's rounding errors, so that every machine stores the same numbers."""
    return [float(f"{value:.6g}") for value in values]


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.allclose(ours, theirs, rtol=1e-4, atol=1e-4)
