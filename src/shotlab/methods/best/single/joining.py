"""Several members as one wider network, which is where a student starts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from shotlab.methods.best.member.backbone import Backbone


def side_by_side(members: Sequence[Backbone]) -> Backbone:
    """Each of its maps has the channels of all members. The weights between members are zero."""
    widths = [sum(layer) for layer in zip(*(member.widths for member in members), strict=True)]
    wide, states = Backbone(widths), [member.state_dict() for member in members]
    wide.load_state_dict({name: _joined(name, [own[name] for own in states]) for name in states[0]})
    wide.compiled = all(member.compiled for member in members)
    return wide


def _joined(name: str, weights: list[Tensor]) -> Tensor:
    if weights[0].ndim == 0:
        return weights[0]
    if weights[0].ndim == 1 or name.startswith("first"):  # All members see the same colours.
        return torch.cat(weights)
    kernel = torch.block_diag(*(weight.flatten(1) for weight in weights))
    return kernel.unflatten(1, (-1, *weights[0].shape[2:]))


def start_as(wide: nn.Module, narrow: nn.Module) -> None:
    """`wide` comes to give what `narrow` gives of its first inputs, and to ignore the others."""
    state = wide.state_dict()
    for name, value in narrow.state_dict().items():
        state[name].zero_()[tuple(map(slice, value.shape))] = value
