"""The residual block as one path through the graph, and a start from it."""

import torch
from torch import nn

from shotlab.methods.metadapt.block.dag import AdaptiveBlock
from shotlab.methods.metadapt.block.params import EDGES
from shotlab.models.resnet12 import ResidualBlock

# Edge: its operation, and the residual block's layer that this is. The other edges are `zero`.
RESIDUAL_PATH = {
    (0, 1): ("conv3+", "first"),
    (1, 2): ("conv3+", "second"),
    (2, 3): ("conv3", "third"),
    (0, 3): ("conv1", "shortcut"),
}
QUIET_GAIN, MAX_GAIN = 0.1, 1000


@torch.no_grad()
def residual_path(block: AdaptiveBlock) -> torch.Tensor:
    """One-hot (edges, operations) mixing weights under which the graph is a residual block."""
    names = [RESIDUAL_PATH.get(edge, ("zero",))[0] for edge in EDGES]
    return torch.eye(len(block.names)).to(block.alpha)[[block.names.index(name) for name in names]]


def copy_path(block: AdaptiveBlock, residual: ResidualBlock) -> None:
    for edge, (name, layer) in RESIDUAL_PATH.items():
        _on_path(block, edge, name).load_state_dict(getattr(residual, layer).state_dict())
    block.drop.load_state_dict(residual.drop.state_dict())


@torch.no_grad()
def warm_start(block: AdaptiveBlock, residual: ResidualBlock) -> None:
    """Start from `residual`, whatever α is.

    Each copied operation is amplified by the inverse of its mixing weight, and the others start
    quiet. Only `skip`, which has no gain to lower, adds much. A Gumbel block uses an operation
    whole or not at all, so nothing in it is amplified.
    """
    for module in block.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.fill_(QUIET_GAIN)
    copy_path(block, residual)
    if block.gumbel:
        return
    shares = (block.alpha.softmax(1) * residual_path(block)).sum(1)
    for edge, (name, _) in RESIDUAL_PATH.items():
        for gain_or_shift in _on_path(block, edge, name).get_submodule("norm").parameters():
            gain_or_shift.div_(shares[EDGES.index(edge)].clamp(min=1 / MAX_GAIN))


def _on_path(block: AdaptiveBlock, edge: tuple[int, int], name: str) -> nn.Module:
    return block.get_submodule(f"edges.{EDGES.index(edge)}.operations.{name}")
