"""The one layout of images that the Python interface takes and gives."""

from torch import Tensor

from shotlab.errors import ShotlabError

LAYOUT = "floats of shape (images, RGB, height, width), from 0 to 1"
# Resizing may overshoot the range a little. Scaled or standardised pixels go far past it.
SLACK = 0.25


def check_images(images: object) -> None:
    if fault := _fault(images):
        raise ShotlabError(f"Images must be {LAYOUT}. {fault}")


def _fault(images: object) -> str:
    if not isinstance(images, Tensor):
        return f"These are a {type(images).__name__}: give a torch.Tensor."
    if images.ndim != 4 or images.shape[1] != 3 or not images.numel():
        advice = ""
        if images.ndim == 4 and images.shape[3] == 3:
            advice = ": use images.permute(0, 3, 1, 2)"
        elif images.ndim == 4 and images.shape[1] == 1:
            advice = ": use images.expand(-1, 3, -1, -1)"
        elif images.ndim == 3 and images.shape[0] == 3:
            advice = ": use image[None]"
        return f"These are {tuple(images.shape)}{advice}."
    if not images.is_floating_point():
        return f"These are {images.dtype}: divide bytes by 255."
    low, high = (float(end) for end in images.detach().aminmax())
    if not -SLACK <= low <= high <= 1 + SLACK:
        advice = "divide them by 255" if low >= 0 else "standardise them inside the network"
        advice = "some are NaN" if images.isnan().any() else advice
        return f"These run from {low:.3g} to {high:.3g}: {advice}."
    return ""


def from_stored(pixels: Tensor) -> Tensor:
    """(images, height, width, RGB) from 0 to 255, as image sets and stored networks have them."""
    return pixels.permute(0, 3, 1, 2).contiguous() / 255


def to_stored(images: Tensor) -> Tensor:
    return 255 * images.permute(0, 2, 3, 1).contiguous()
