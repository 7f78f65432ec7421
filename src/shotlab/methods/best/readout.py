"""The readouts, which turn a member's maps into vectors whose cosines suit unseen classes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import AdamW

from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.best.params import GRID, ResemblanceParams, StageReadout
from shotlab.training.pretrain import hidden_layers
from shotlab.training.schedules import descend
from shotlab.training.seeding import seeded

SHRINKAGE = 0.05
BATCH, RATE, SMOOTHING = 256, 0.004, 0.1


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
        """Set the mean, and shrink the directions along which images of one class differ."""
        rows = pooled(maps, self.patterns)
        self.mean = rows.mean(0)
        for label in labels.unique():
            rows[labels == label] -= rows[labels == label].mean(0)
        variances, directions = torch.linalg.eigh(rows.flatten(0, 1).T.double().cov(correction=0))
        relative = variances / variances.mean().clamp(min=1e-30) + SHRINKAGE
        self.mixing = (directions * relative**-self.params.whitening).to(rows.dtype)


def pooled(maps: Tensor, patterns: Tensor) -> Tensor:
    """The maps pooled with each pattern, as (images, patterns, channels) of length 1."""
    rows = (maps.flatten(2) @ patterns).mT
    return F.normalize(rows.flatten(1)).view(rows.shape)


def layout_patterns(focus: float, blur: float, count: int) -> Tensor:
    """The (cells, count) weights that maps are pooled with.

    Two images' pooled maps then multiply as if each cell met the other image's cells within about
    `blur`, and counted less beyond `focus` of the centre.
    """
    line = torch.arange(GRID, dtype=torch.float64) - (GRID - 1) / 2
    cells = torch.cartesian_prod(line, line)
    central = (-cells.square().sum(1) / (2 * focus**2)).exp()
    near = (-torch.cdist(cells, cells).square() / (2 * blur**2)).exp()
    strengths, patterns = torch.linalg.eigh(central[:, None] * near * central)
    return (patterns * strengths.clamp(min=0).sqrt())[:, -count:].float().contiguous()


class Resemblance(nn.Module):
    """A vector that tells which training classes an image resembles: a classifier's hidden layer.

    A member's features are kept general, so they say little of this by themselves.
    `others` is the squared length of the rest of the image's vector.
    """

    mean: Tensor

    def __init__(self, channels: int, params: ResemblanceParams, others: float) -> None:
        super().__init__()
        self.params, self.channels, self.weight = params, channels, params.weight * others
        self.hidden = self._new_layers()
        self.register_buffer("mean", torch.zeros(params.width))

    def forward(self, maps: Tensor) -> Tensor:
        """(images, channels, GRID, GRID) to (images, features), of squared length `weight`."""
        return self.weight**0.5 * F.normalize(self._uncentred(maps) - self.mean)

    @torch.enable_grad()
    def learn(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        """Train a new classifier on `rows`, the (images, channels) means of maps."""
        with seeded(seed):
            new, output = self._new_layers(), nn.Linear(self.params.width, int(labels.max()) + 1)
            batches = torch.randint(len(rows), (self.params.steps, BATCH))
        classifier = nn.Sequential(new, output).to(rows.device)
        optimizer = AdamW(classifier.parameters(), fused=True)
        for step, some in enumerate(batches):
            loss, _ = loss_and_accuracy(classifier(rows[some]), labels[some], SMOOTHING)
            descend(optimizer, loss, RATE * (1 - step / len(batches)))
        self.hidden.load_state_dict(new.state_dict())

    @torch.no_grad()
    def centre(self, maps: Tensor) -> None:
        self.mean = self._uncentred(maps).mean(0)

    def _new_layers(self) -> nn.Sequential:
        layers = hidden_layers(self.channels, self.params.width, self.params.layers)
        return nn.Sequential(nn.BatchNorm1d(self.channels, affine=False), *layers)

    def _uncentred(self, maps: Tensor) -> Tensor:
        return F.normalize(self.hidden(maps.mean((2, 3))))
