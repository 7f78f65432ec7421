"""Choosing the weights to prune, for a given sparsity."""

from collections.abc import Mapping

import torch
from torch import Tensor


def without_lowest(scores: Mapping[str, Tensor], sparsity: float) -> dict[str, Tensor]:
    """Masks that drop that percentage of all layers' weights: those with the lowest scores."""
    ranks = torch.cat([one.flatten() for one in scores.values()]).argsort().argsort()
    kept = (ranks >= round(sparsity / 100 * len(ranks))).split([s.numel() for s in scores.values()])
    return {name: mask.view(scores[name].shape) for name, mask in zip(scores, kept, strict=True)}


def relative_size(weight: Tensor) -> Tensor:
    """Each weight's square, over the sum of those in its layer that are as large (LAMP).

    From Lee et al., 2021. Plain magnitudes would take a layer of small weights away whole.
    """
    squares, order = weight.detach().flatten().square().sort(descending=True)
    shares = squares / squares.cumsum(0).clamp(min=1e-30)
    return shares[order.argsort()].view(weight.shape)
