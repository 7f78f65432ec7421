"""The processes that train one model together, and a step's batch cut into micro-batches."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import psutil
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.core.hashing import derive_seed
from shotlab.training.seeding import seeded

LOOPBACK = "127.0.0.1"


def loopback_interface() -> str:
    """What this system calls it, which gloo must be told."""
    interfaces = psutil.net_if_addrs().items()
    return next(name for name, all_ in interfaces if LOOPBACK in [one.address for one in all_])


@dataclass(frozen=True)
class Team:
    """Every process holds the same weights. The first on each host `writes` the outputs."""

    rank: int = 0
    size: int = 1
    writes: bool = True

    @classmethod
    def current(cls) -> Self:
        if not dist.is_initialized():
            return cls()
        return cls(dist.get_rank(), dist.get_world_size(), os.getenv("LOCAL_RANK", "0") == "0")

    def broadcast(self, content: bytes) -> bytes:
        """What the first process passed."""
        if self.size == 1:
            return content
        length = torch.tensor(len(content))
        dist.broadcast(length, 0)
        buffer = bytearray(int(length) if self.rank else content)
        if buffer:
            dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
        return bytes(buffer)

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(flat)
            sums = flat.split([tensor.numel() for tensor in tensors])
            for tensor, total in zip(tensors, sums, strict=True):
                tensor.copy_(total.view(tensor.shape))


class MicroBatches:
    """A batch of `units` images, episodes or tasks, in parts of `least` or more.

    There are `count` parts, or one for each process if that is more. Each part has its own noise
    and starts from the same batch-norm statistics, so the result does not depend on which process
    takes it.
    """

    def __init__(
        self, model: nn.Module, team: Team, units: int, count: int, least: int = 1
    ) -> None:
        count = max(min(max(count, team.size), units // least), 1)
        self.model, self.team, self.units = model, team, units
        self.parts = [
            slice(*ends) for ends in pairwise(units * n // count for n in range(count + 1))
        ]

    def backward(
        self, optimizers: Sequence[Optimizer], metrics: Callable[[slice], Sequence[Tensor]]
    ) -> list[Tensor]:
        """The batch's mean `metrics`. The first's gradient is left in the optimizers' weights."""
        weights = [w for one in optimizers for group in one.param_groups for w in group["params"]]

        def of_part(part: slice) -> list[Tensor | None]:
            values = metrics(part)
            gradients = torch.autograd.grad(values[0], weights, allow_unused=True)
            return [*gradients, *(value.detach() for value in values)]

        for optimizer in optimizers:
            optimizer.zero_grad()
        means = self.mean(of_part)
        for weight, gradient in zip(weights, means, strict=False):
            weight.grad = gradient
        return means[len(weights) :]

    def mean(self, compute: Callable[[slice], Sequence[Tensor | None]]) -> list:
        """The mean of each of `compute`'s results, and of what it does to the model's buffers."""
        if len(self.parts) == self.team.size == 1:
            return list(compute(self.parts[0]))
        buffers, seed = list(self.model.buffers()), torch.initial_seed()
        before = [buffer.clone() for buffer in buffers]
        own = self.parts[self.team.rank :: self.team.size]
        sums: dict[int, Tensor] = {}
        # A process with no part of its own takes the first at no weight, to learn the shapes.
        for part in own or self.parts[:1]:
            for buffer, value in zip(buffers, before, strict=True):
                buffer.copy_(value)
            with seeded(derive_seed(seed, part.start)):
                results = [*buffers, *compute(part)]
            share = bool(own) * (part.stop - part.start) / self.units
            for place, result in enumerate(results):
                if result is not None and result.is_floating_point():
                    sums[place] = sums.get(place, 0) + share * result.detach()
        self.team.add_up(list(sums.values()))
        for place, buffer in enumerate(buffers):
            buffer.copy_(sums.get(place, buffer))
        return [sums.get(place) for place in range(len(buffers), len(results))]
