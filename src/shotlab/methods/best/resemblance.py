"""A vector that tells which training classes an image resembles: a classifier's last hidden layer.

A member's features are kept general, so they say little of this by themselves.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import AdamW

from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.best.params import ResemblanceParams
from shotlab.training.pretrain import hidden_layers
from shotlab.training.schedules import descend
from shotlab.training.seeding import seeded

BATCH, RATE, SMOOTHING = 256, 0.004, 0.1


class Resemblance(nn.Module):
    """`others` is the squared length of the rest of the image's vector."""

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
        """rows: (images, channels), the means of maps. It starts anew."""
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
