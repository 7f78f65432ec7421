"""Images in batches, decoded on other threads while the model works."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotlab.inputs.deep import FULL_BITS
from shotlab.inputs.images import Source, UnreadableError, read

BATCH = 8
# Each thread holds one image at its full size.
THREADS = min(os.cpu_count() or 1, 4)


class Batch(NamedTuple):
    """pixels: (images, side, side, RGB) bytes, for the `sources` that could be read."""

    sources: list[Source]
    pixels: Tensor
    faults: list[UnreadableError]


def batches(images: Iterable[Source], side: int, bits: int = FULL_BITS) -> Iterator[Batch]:
    """At most two batches exist at once, however many images there are."""
    waiting = iter(images)
    with ThreadPoolExecutor(THREADS) as pool:

        def start() -> list[tuple[Source, Future[np.ndarray]]]:
            return [(image, _reading(pool, image, side, bits)) for image in islice(waiting, BATCH)]

        following = start()
        while current := following:
            following = start()
            yield _collected(current, side)


def _reading(pool: ThreadPoolExecutor, image: Source, side: int, bits: int) -> Future[np.ndarray]:
    future = pool.submit(read, image, side, bits)
    if not isinstance(image, os.PathLike):  # Its owner may close it, or list it twice.
        future.exception()
    return future


def _collected(started: list[tuple[Source, Future[np.ndarray]]], side: int) -> Batch:
    sources, squares, faults = [], [], []
    for source, future in started:
        try:
            squares.append(future.result())
            sources.append(source)
        except UnreadableError as fault:
            faults.append(fault)
    pixels = np.array(squares, dtype=np.uint8).reshape(-1, side, side, 3)
    return Batch(sources, torch.from_numpy(pixels), faults)
