"""Many images of one camera: its depth in bits, and batches that are decoded on other threads."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotlab.core.progress import Progress
from shotlab.data.arrays import allocate
from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Crop, Size
from shotlab.inputs.images import (
    FULL_BITS,
    Source,
    UnreadableError,
    read_sized,
    refuse,
    sixteen_bit_peak,
)

log = logging.getLogger(__name__)

BATCH = 8
# Each thread holds one image at its full size.
THREADS = min(os.cpu_count() or 1, 4)
CAMERA_BITS = (8, 10, 12, 14, FULL_BITS)
# An image whose brightest byte is no more than this has four bits or more to spare.
DARK = 16
Started = list[tuple[Source, Future[tuple[np.ndarray, Size]]]]


class Batch(NamedTuple):
    """pixels: (images, side, side, RGB) bytes, for the `sources` that could be read."""

    sources: list[Source]
    pixels: Tensor
    sizes: list[Size]
    faults: list[UnreadableError]


def batches(
    images: Iterable[Source], side: int, bits: int = FULL_BITS, crop: Crop | None = None
) -> Iterator[Batch]:
    """The images as squares, a batch at a time. At most two batches exist at once."""
    waiting = iter(images)
    with ThreadPoolExecutor(THREADS) as pool:

        def start() -> Started:
            started = []
            for image in islice(waiting, BATCH):
                started.append((image, future := pool.submit(read_sized, image, side, bits, crop)))
                if not isinstance(image, os.PathLike):  # Its owner may close it, or list it twice.
                    future.exception()
            return started

        following = start()
        while current := following:
            following = start()
            yield _collected(current, side)


def squares(
    title: str, images: Sequence[Source], side: int, bits: int, crop: Crop | None = None
) -> Iterator[Tensor]:
    """The batches' pixels, with progress. Images that cannot be read are refused together."""
    faults, done, warned = [], 0, False
    with Progress(title, len(images), unit="images") as progress:
        for batch in batches(images, side, bits, crop):
            faults += batch.faults
            if not faults:  # After one, the rest are read only to name the others.
                for source, square in zip(batch.sources, batch.pixels, strict=True):
                    warned = warned or warn_if_dark(source, int(square.max()), bits)
                yield batch.pixels
            progress.update(done := done + len(batch.sources))
    refuse(faults)


def read_squares(images: Sequence[Source], side: int) -> np.ndarray:
    """All the images as (images, side, side, RGB) bytes, at the depth that they show."""
    pixels, done = allocate((len(images), side, side, 3), np.uint8), 0
    for batch in squares("Reading", images, side, found_bits(images)):
        pixels[done : done + len(batch)] = batch.numpy()
        done += len(batch)
    return pixels


def check_bits(bits: int | None) -> None:
    if bits is not None and bits not in range(CAMERA_BITS[0], FULL_BITS + 1):
        raise ShotlabError(f"The camera's depth is given as {bits} bits. Give 8 to 16.")


def found_bits(images: Iterable[Source]) -> int:
    """The least usual depth that holds every 16-bit image's values. 16 if there is none."""
    peaks = [peak for image in images if (peak := sixteen_bit_peak(image)) is not None]
    fitting = [bits for bits in CAMERA_BITS if peaks and max(peaks) < 2**bits]
    if (bits := min(fitting, default=FULL_BITS)) < FULL_BITS:
        log.warning(
            "The 16-bit images reach %d, so they are read as %d-bit data. If the camera has "
            "another depth, `shotlab fit` takes it as --bits.",
            *(max(peaks), bits),
        )
    return bits


def warn_if_dark(image: Source, brightest: int, bits: int) -> bool:
    """Warn of a 16-bit image whose `brightest` byte is nearly black. Returns whether it did."""
    if brightest > DARK or (peak := sixteen_bit_peak(image)) is None:
        return False
    log.warning(
        "A 16-bit image reaches only %d, so as %d-bit data it is nearly black. If its camera has "
        "fewer bits, give them as --bits.",
        *(peak, bits),
    )
    return True


def _collected(started: Started, side: int) -> Batch:
    sources, found, faults = [], [], []
    for source, future in started:
        try:
            found.append(future.result())
            sources.append(source)
        except UnreadableError as fault:
            faults.append(fault)
    pixels = np.array([square for square, _ in found], dtype=np.uint8).reshape(-1, side, side, 3)
    return Batch(sources, torch.from_numpy(pixels), [size for _, size in found], faults)
