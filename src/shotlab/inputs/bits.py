"""How many bits the camera uses, as its images show."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from shotlab.errors import ShotlabError
from shotlab.inputs.deep import FULL_BITS, colours
from shotlab.inputs.images import Source, UnreadableError, opened, sixteen_bit

log = logging.getLogger(__name__)

CAMERA_BITS = (8, 10, 12, 14, FULL_BITS)
# An image whose brightest byte is no more than this has four bits or more to spare.
DARK = 16


def check_bits(bits: int | None) -> None:
    if bits is not None and bits not in range(CAMERA_BITS[0], FULL_BITS + 1):
        raise ShotlabError(f"The camera's depth is given as {bits} bits. Give 8 to 16.")


def found_bits(images: Iterable[Source]) -> int:
    """The least usual depth that holds every 16-bit image's values. 16 if there is none."""
    peaks = [peak for image in images if (peak := _peak(image)) is not None]
    fitting = [bits for bits in CAMERA_BITS if peaks and max(peaks) < 2**bits]
    if (bits := min(fitting, default=FULL_BITS)) < FULL_BITS:
        log.warning(
            "The 16-bit images reach %d, so they are read as %d-bit data. If the camera has "
            "another depth, give it as --bits.",
            *(max(peaks), bits),
        )
    return bits


def warn_if_dark(image: Source, brightest: int, bits: int) -> bool:
    """Whether it warned. `brightest` is the largest byte that the image was read as."""
    if brightest > DARK or (peak := _peak(image)) is None:
        return False
    log.warning(
        "A 16-bit image reaches only %d, so as %d-bit data it is nearly black. If its camera has "
        "fewer bits, give them as --bits.",
        *(peak, bits),
    )
    return True


def _peak(source: Source) -> int | None:
    with suppress(UnreadableError), opened(source) as image:  # It is named when it is read.
        values = sixteen_bit(source, image)
        return None if values is None else int(colours(values).max())
    return None
