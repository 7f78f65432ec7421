"""From one stage's maps to a vector whose cosines suit classes that training never saw."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.best.params import GRID, StageReadout

SHRINKAGE = 0.05


class Readout(nn.Module):
    """Keeps a blurred layout, takes away the training classes' mean, and evens out the channels."""

    patterns: Tensor
    mean: Tensor
    mixing: Tensor

    def __init__(self, channels: int, params: StageReadout, patterns: int) -> None:
        super().__init__()
        self.params = params
        self.register_buffer("patterns", layout_patterns(params.focus, params.blur, patterns))
        self.register_buffer("mean", torch.zeros(patterns, channels))
        self.register_buffer("mixing", torch.eye(channels))

    def forward(self, maps: Tensor) -> Tensor:
        """(images, channels, GRID, GRID) to (images, features), of squared length `weight`."""
        rows = (pooled(maps, self.patterns) - self.mean) @ self.mixing
        return self.params.weight**0.5 * F.normalize(rows.flatten(1))

    def fit(self, maps: Tensor, labels: Tensor) -> None:
        """Directions along which images of one class differ come to count for less."""
        rows = pooled(maps, self.patterns)
        self.mean = rows.mean(0)
        for label in labels.unique():
            rows[labels == label] -= rows[labels == label].mean(0)
        variances, directions = torch.linalg.eigh(rows.flatten(0, 1).T.double().cov(correction=0))
        relative = variances / variances.mean().clamp(min=1e-30) + SHRINKAGE
        self.mixing = (directions * relative**-self.params.whitening).to(rows.dtype)


def pooled(maps: Tensor, patterns: Tensor) -> Tensor:
    """(images, patterns, channels), of length 1."""
    rows = (maps.flatten(2) @ patterns).mT
    return F.normalize(rows.flatten(1)).view(rows.shape)


def layout_patterns(focus: float, blur: float, count: int) -> Tensor:
    """(cells, count) weights to pool with. Two images' pooled maps then multiply as if each cell
    met the other image's cells within about `blur`, and counted less beyond `focus` of the centre.
    """
    line = torch.arange(GRID, dtype=torch.float64) - (GRID - 1) / 2
    cells = torch.cartesian_prod(line, line)
    central = (-cells.square().sum(1) / (2 * focus**2)).exp()
    near = (-torch.cdist(cells, cells).square() / (2 * blur**2)).exp()
    strengths, patterns = torch.linalg.eigh(central[:, None] * near * central)
    return (patterns * strengths.clamp(min=0).sqrt())[:, -count:].float().contiguous()
