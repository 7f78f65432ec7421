"""Which unlabelled images to label: those that stand for the most others (facility location)."""

import heapq
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from shotlab.heads import kernel_mix

# Any image may be chosen, and a sample of so many shows what each would stand for.
MOST_COVERED = 2048
CHUNK = 512


def first_images(features: Tensor, sizes: Sequence[int], count: int) -> list[int]:
    """Rows of (images, features), with no label known. The layers are weighed by their spread."""
    sample = features[covered := _sample(len(features))].float()
    task = kernel_mix.Task.of(torch.zeros(len(sample), dtype=torch.long), 1)
    alpha, centre = (
        kernel_mix.evidence(sample, task, sizes).alpha(),
        kernel_mix.centre_of(sample, task),
    )
    kernel = _kernel(features, sample, centre, alpha, sizes)
    return greedy(kernel, kernel.amin(0), torch.ones(len(covered)), count)


def next_images(
    features: Tensor,
    doubt: Tensor,
    known: Tensor,
    mix: tuple[Tensor, Tensor],
    sizes: Sequence[int],
    count: int,
) -> list[int]:
    """Rows of `features`, given the `known` images' features and their fitted α and centre.

    An image counts by the classifier's `doubt` of it, and only as far as no known one covers it.
    """
    (alpha, centre), covered = mix, _sample(len(features))
    sample = features[covered].float()
    kernel, nearest = (_kernel(one, sample, centre, alpha, sizes) for one in (features, known))
    return greedy(kernel, nearest.amax(0), doubt[covered], count)


def greedy(kernel: Tensor, covered: Tensor, weights: Tensor, count: int) -> list[int]:
    """Each next row of (candidates, images) raises the images' weighted best similarity most.

    A row's gain can only fall, so only the leading one needs to be found again (Minoux, 1978).
    """

    def gain(row: int) -> float:
        return float((kernel[row] - covered).clamp(min=0) @ weights)

    waiting, chosen = sorted((-gain(row), row) for row in range(len(kernel))), list[int]()
    while waiting and len(chosen) < count:
        row = heapq.heappop(waiting)[1]
        if (entry := (-gain(row), row)) <= (waiting[0] if waiting else entry):
            chosen.append(row)
            covered = torch.maximum(covered, kernel[row])
        else:
            heapq.heappush(waiting, entry)
    return chosen


def _sample(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_COVERED])


def _kernel(
    features: Tensor, sample: Tensor, centre: Tensor, alpha: Tensor, sizes: Sequence[int]
) -> Tensor:
    """(images, sample): the classifier's own similarity."""
    mixed = kernel_mix.unit_parts(sample - centre, sizes) * kernel_mix.by_feature(alpha, sizes)
    parts = features.split(CHUNK)
    return torch.cat([kernel_mix.logits(part.float(), centre, mixed.T, sizes) for part in parts])
