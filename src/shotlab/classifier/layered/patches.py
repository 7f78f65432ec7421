"""The labelled images' patches, and how far a new patch is from the nearest of them.

A small defect hardly moves an image's features, but leaves a few patches like no known one
(Roth et al., 2022). Here each image gives the bank its own share, so that leaving an image out, or
adding one, changes no other image's patches.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

# The bank holds as many patches as this many images have, up to a limit.
BANK_IMAGES, LARGEST_BANK = 16, 16_384
# A smaller share would hold only an image's plainest patches, so of many images some give none.
LEAST_SHARE = 16
# Some images keep all their patches, to set the threshold with: at least 16, or this many patches.
WHOLE_IMAGES, WHOLE_PATCHES = 16, 32_768
# An image's distance is the mean over its farthest patches.
FARTHEST = 3
CHUNK = 1024


def share(images: int, patches: int) -> int:
    """How many of an image's `patches` are in the bank, if any are."""
    return min(max(math.ceil(_bank_size(patches) / images), LEAST_SHARE), patches)


def kept_counts(labels: np.ndarray, available: np.ndarray, patches: int) -> np.ndarray:
    """How many of its `available` patches each image keeps: all, its share of the bank, or none."""
    few = share(len(labels), patches)
    whole = _in_turn(labels, available == patches, max(WHOLE_IMAGES, WHOLE_PATCHES // patches))
    room = max(math.ceil(_bank_size(patches) / few), 2 * len(np.unique(labels))) - whole.sum()
    return np.where(whole, patches, few * _in_turn(labels, (available > 0) & ~whole, max(room, 0)))


def varied_first(patches: Tensor, count: int) -> Tensor:
    """One image's (patches, channels), so ordered that any first few, up to `count`, cover them.

    The most typical is first, and each next is the farthest from those before it.
    """
    cosines = (patches @ patches.T).numpy()
    order, nearest = [int(cosines.sum(1).argmax())], np.full(len(patches), -np.inf)
    for _ in range(count - 1):
        nearest = np.maximum(nearest, cosines[order[-1]])
        nearest[order[-1]] = np.inf
        order.append(int(nearest.argmin()))
    return patches[np.r_[order, np.setdiff1d(np.arange(len(patches)), order)]]


def bank_of(kept: Sequence[Tensor], patches: int) -> tuple[Tensor, np.ndarray]:
    """The bank's (patches, channels), and the image that each is from."""
    shares = [own[: share(len(kept), patches)] for own in kept]
    return torch.cat(shares).float(), np.arange(len(kept)).repeat([len(own) for own in shares])


def distances(patches: Tensor, bank: Tensor, hidden: Tensor | None = None) -> Tensor:
    """(…, patches, channels) to (…, patches): 1 less the cosine to the bank's nearest.

    `hidden`, (…, bank), masks the bank's patches that each image is not compared with.
    """
    nearest = []
    for start in range(0, len(bank), CHUNK):
        cosines = patches @ bank[start : start + CHUNK].T
        if hidden is not None:
            cosines = cosines.masked_fill(hidden[..., None, start : start + CHUNK], -1)
        nearest.append(cosines.amax(-1))
    return 1 - torch.stack(nearest).amax(0)


def log_distance(by_patch: Tensor) -> Tensor:
    """(…, patches) to (…)."""
    farthest = by_patch.topk(min(FARTHEST, by_patch.shape[-1])).values
    return farthest.mean(-1).clamp(min=1e-4).log()


def _bank_size(patches: int) -> int:
    return min(max(BANK_IMAGES * patches, CHUNK), LARGEST_BANK)


def _in_turn(labels: np.ndarray, able: np.ndarray, count: int) -> np.ndarray:
    """A mask of up to `count` of the `able` images, taken from each class in turn."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(able))
    turns = pd.Series(labels[rows]).groupby(labels[rows]).cumcount().to_numpy()
    return np.isin(np.arange(len(labels)), rows[np.argsort(turns, kind="stable")][:count])
