"""The compiled meta-learner. The tasks are shared out among the cores."""

import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import NormalDist
from typing import Any

import torch
from torch import Tensor, nn

from shotlab.methods.bsmall.maml import MetaLearner, Tasks
from shotlab.methods.bsmall.params import MetaParams
from shotlab.methods.bsmall.variational import Prunable, Variational
from shotlab.models.native.library import library, shared_out
from shotlab.training.device import Hardware

STARTS = 1 << 20
ARRAYS = ("weights", "alive", *Tasks._fields, "normal", "starts", "outputs", "gradients", "kl")
SIZES = "thetas others noisy supports queries known inputs side way steps order"


class Call(ctypes.Structure):
    """The arguments of one call, laid out as the struct in meta.hpp."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in ARRAYS),
        *((name, ctypes.c_int) for name in SIZES.split()),
        *((name, ctypes.c_float) for name in ("lr", "kl_weight", "drop_below", "gain")),
    ]


def normals(count: int, tasks: int, passes: int) -> tuple[Tensor, Tensor]:
    """A table of standard normal numbers, and a random start in it for each pass's `count`.

    Drawing them afresh would take about as long as all the rest. Each start begins a cache line.
    """
    return _table(STARTS * (count // STARTS + 2)), 16 * torch.randint(STARTS // 16, (tasks, passes))


@cache
def _table(size: int) -> Tensor:
    return torch.randn(size, generator=torch.Generator().manual_seed(0))


@dataclass(frozen=True)
class CompiledLearner(MetaLearner):
    """`MetaLearner` in C++, for a model from `build`. Its loss can be differentiated once."""

    def meta_loss(self, tasks: Tasks, kl_weight: float = 0.0) -> tuple[Tensor, Tensor]:
        weights, order = self._weights(), torch.is_grad_enabled() * (2 - self.first_order)
        outputs, gradients, kl = self._run(weights, tasks, kl_weight, order)
        loss = self.criterion(outputs.flatten(0, 1), tasks.query_targets.flatten(0, 1))
        # This is zero, and has the meta-gradient as its own.
        carrier = (weights - weights.detach()) @ gradients.mean(0)
        return loss + kl_weight * kl.mean() + carrier, outputs

    @torch.no_grad()
    def outputs(self, support: Tensor, targets: Tensor, query: Tensor, known: int) -> Tensor:
        """The adapted outputs, with batch norm's statistics from the first `known` queries."""
        return self._run(self._weights(), Tasks(support, targets, query, targets), 0, 0, known)[0]

    @cached_property
    def _layers(self) -> list[Any]:
        return [m for m in self.model.modules() if isinstance(m, nn.Linear | nn.Conv2d | Prunable)]

    @cached_property
    def _others(self) -> list[Tensor]:
        return [weight for weight in self.model.parameters() if weight.ndim == 1]

    def _weights(self) -> Tensor:
        noisy = [layer.log_sigma for layer in self._layers if isinstance(layer, Variational)]
        theta = self._laid_out([layer.weight for layer in self._layers])
        return torch.cat([*theta, *self._others, *self._laid_out(noisy)])

    def _laid_out(self, layers: Sequence[Tensor]) -> Iterable[Tensor]:
        """Conv-4's maps have their channels last there, and its kernels their outputs."""
        if layers and layers[0].ndim == 4:
            last = layers[-1].unflatten(1, (len(layers[0]), -1)).mT
            layers = [*(kernel.permute(2, 3, 1, 0) for kernel in layers[:-1]), last]
        return (layer.flatten() for layer in layers)

    def _run(
        self, weights: Tensor, tasks: Tasks, kl_weight: float, order: int, known: int = 0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each task's outputs, meta-gradient and KL."""
        (count, queries, side), supports = tasks.query.shape[:3], tasks.support.shape[1]
        width, way = len(self._others[0]), len(self._others[-1])
        masks = [layer.alive for layer in self._layers if isinstance(layer, Prunable)]
        thetas = sum(layer.weight.numel() for layer in self._layers)
        alive = torch.cat([*self._laid_out(masks)]).float() if masks else torch.ones(thetas)
        # The units of all layers, before and after pooling, are at most twice the first layer's.
        units = max(supports, queries) * (2 * (side + 4) ** 2 * width + way)
        results = (
            torch.empty(count, queries, way),
            torch.empty(count, len(weights)),
            torch.empty(count),
        )
        arrays = [weights, alive, *(part.float().contiguous() for part in tasks)]
        arrays += [*normals(units, count, self.inner_steps + 1), *results]
        dropout = getattr(self.model, "dropout", 0) * self.model.training
        call = Call(
            *(array.data_ptr() for array in arrays),
            *(thetas, sum(map(len, self._others)), isinstance(self._layers[0], Variational)),
            *(supports, queries, known or queries, tasks.query[0, 0].numel(), side, way),
            *(self.inner_steps, order, self.inner_lr, kl_weight),
            *(NormalDist().inv_cdf(dropout) if dropout else 0, 1 / (1 - dropout)),
        )
        source = "conv4.cpp" if self._layers[0].weight.ndim == 4 else "mlp.cpp"
        run = library(Path(__file__).with_name(source), width).run
        if any(shared_out(count, partial(run, ctypes.byref(call)))):
            raise MemoryError
        return results


def compiles(params: MetaParams, hardware: Hardware) -> bool:
    return params.compiled and hardware.device == "cpu"
