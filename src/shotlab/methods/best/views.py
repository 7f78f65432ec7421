"""The views of an image that its maps are averaged over."""

from collections.abc import Iterator, Sequence

from torch import Tensor
from torch.nn import functional as F

from shotlab.data.augment import mirrored
from shotlab.methods.best.params import View

MARGIN = 0.1


def views(images: Tensor, names: Sequence[View], mirror: bool) -> Iterator[Tensor]:
    """images: (images, side, side, RGB). Yields each view, and any of the mirror image."""
    for name in names:
        yield from (_view(one.float(), name) for one in [images, mirrored(images)][: 1 + mirror])


def _view(images: Tensor, name: View) -> Tensor:
    side = images.shape[1]
    if name == "whole":
        return images
    if name == "zoomed":
        inner = slice(margin := round(MARGIN * side), side - margin)
        middle = images[:, inner, inner].movedim(3, 1)
        return F.interpolate(middle, side, mode="bicubic").movedim(1, 3)
    move = side // 16 * (1 if name == "down_right" else -1)
    return F.pad(images, [0, 0, move, -move, move, -move])
