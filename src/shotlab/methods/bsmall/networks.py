"""The paper's two networks, each with its loss."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.methods.bsmall.params import Architecture
from shotlab.models.conv4 import Conv4

# (outputs, targets) to their mean loss
Criterion = Callable[[Tensor, Tensor], Tensor]


def build(architecture: Architecture, dropout: float = 0.0) -> nn.Module:
    width, outputs = architecture.width, architecture.outputs
    if architecture.kind == "conv4":
        assert architecture.size
        return Conv4(width, architecture.size, outputs, dropout)
    return nn.Sequential(
        nn.Linear(1, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


def kaiming_init(network: nn.Module, *, zero_head: bool = False) -> None:
    """Initialise as the authors' code does, with weights about 2.4 times as large as torch's.

    From a last layer of zeros, the first inner step makes it compare queries with the support.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    if zero_head:
        nn.init.zeros_(layers[-1].weight)


def criterion(architecture: Architecture) -> Criterion:
    return F.cross_entropy if architecture.kind == "conv4" else F.mse_loss


def can_stack(model: nn.Module) -> bool:
    """Whether `stacked_forward` can run this model."""
    return isinstance(model, nn.Sequential) and all(
        isinstance(layer, nn.ReLU) or (isinstance(layer, nn.Linear) and layer.bias is not None)
        for layer in model
    )


def stacked_forward(model: nn.Module, weights: Mapping[str, Tensor], x: Tensor) -> Tensor:
    """Run dense layers with each task's own weights on x, (tasks, examples, features).

    `vmap` does the same for any network, but on one this small its bookkeeping is most of the time.
    """
    for name, layer in model.named_children():
        if isinstance(layer, nn.Linear):
            x = torch.baddbmm(weights[f"{name}.bias"][:, None], x, weights[f"{name}.weight"].mT)
        else:
            x = layer(x)
    return x
