"""What one node sends to another: a value for each parameter that is not pruned."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from shotlab.methods.bsmall.variational import variational_layers


class Radio:
    """Sends vectors that have an entry for each of the model's parameters, θ and log σ alike.

    A variational model's message is a mask of one bit a weight, then the float32 entries that
    the mask keeps. Whoever receives it drops the masked weights too. `sent` counts the bytes.
    """

    def __init__(self, model: nn.Module, sent: Tensor) -> None:
        self.model, self.sent = model, sent
        self.layers = variational_layers(model)
        self.sizes = [layer.alive.numel() for layer in self.layers.values()]
        # For each parameter, its weight's place in the mask. Biases point past the end.
        starts = dict(zip(self.layers, np.cumsum([0, *self.sizes]).tolist(), strict=False))
        places = []
        for name, value in model.named_parameters():
            layer, _, kind = name.rpartition(".")
            masked = layer in starts and kind != "bias"
            count = value.numel()
            places.append(
                torch.arange(count) + starts[layer] if masked else torch.full([count], -1)
            )
        self.places = torch.cat(places)

    def exchange(self, vector: Tensor, to: Sequence[int], hear: Sequence[int]) -> list[Tensor]:
        """Send `vector` to some nodes, and receive one from others, with 0 for pruned entries."""
        alive = self._alive()
        parts = [vector[self._entries(alive)]]
        if self.layers:
            parts.insert(0, torch.from_numpy(np.packbits(alive.numpy())))
        sending = [dist.isend(part, node, tag=tag) for node in to for tag, part in enumerate(parts)]
        self.sent += len(to) * sum(part.nbytes for part in parts)
        received = [self._receive(node) for node in hear]
        for request in sending:
            assert request is not None
            request.wait()
        return received

    def _receive(self, node: int) -> Tensor:
        alive = self._alive()
        if self.layers:
            bits = torch.empty((len(alive) + 7) // 8, dtype=torch.uint8)
            dist.recv(bits, node, tag=0)
            alive = torch.from_numpy(np.unpackbits(bits.numpy(), count=len(alive))).bool()
            for layer, kept in zip(self.layers.values(), alive.split(self.sizes), strict=True):
                layer.alive &= kept.view_as(layer.alive)
        entries = self._entries(alive)
        values = torch.empty(int(entries.sum()))
        dist.recv(values, node, tag=int(bool(self.layers)))
        return torch.zeros(len(entries)).masked_scatter(entries, values)

    def _alive(self) -> Tensor:
        masks = [layer.alive.flatten() for layer in self.layers.values()]
        return torch.cat([*masks, torch.ones(0, dtype=torch.bool)])

    def _entries(self, alive: Tensor) -> Tensor:
        return torch.cat([alive, alive.new_ones(1)])[self.places]


def flattened(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


@torch.no_grad()
def fill(tensors: Sequence[Tensor], vector: Tensor) -> None:
    for tensor, part in zip(tensors, vector.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(part.view_as(tensor))
