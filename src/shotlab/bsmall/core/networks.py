"""The paper's two networks, each with its loss."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.backbones.conv4 import Conv4
from shotlab.bsmall.core.params import Architecture

# (outputs, targets) to their mean loss
Criterion = Callable[[Tensor, Tensor], Tensor]


def build(architecture: Architecture) -> nn.Module:
    width, outputs = architecture.width, architecture.outputs
    if architecture.kind == "conv4":
        assert architecture.size
        return Conv4(width, architecture.size, outputs)
    return nn.Sequential(
        nn.Linear(1, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


def criterion(architecture: Architecture) -> Criterion:
    return F.cross_entropy if architecture.kind == "conv4" else F.mse_loss
