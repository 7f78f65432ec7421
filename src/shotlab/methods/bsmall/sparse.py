"""A trained model with its pruned weights gone: it adapts, predicts, and is stored compactly."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from shotlab.core.storage import read_arrays, write_arrays
from shotlab.methods.bsmall.maml import Weights, inner_step
from shotlab.methods.bsmall.networks import build, criterion
from shotlab.methods.bsmall.params import Architecture
from shotlab.methods.bsmall.variational import prunable_layers, variational_layers, without_lowest


@dataclass(frozen=True)
class SparseModel:
    """A trained MAML or B-SMALL model. `network` is plain, and its pruned weights are zero.

    `masks` is True where a weight is kept, for each linear or convolutional layer's weights.
    """

    architecture: Architecture
    network: nn.Module
    masks: Weights
    steps: int
    lr: float

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        trained: nn.Module,
        architecture: Architecture,
        steps: int,
        lr: float,
        sparsity: float | None = None,
    ) -> Self:
        """Keep θ wherever log α ≤ 3, or move that threshold to reach a `sparsity`.

        A model with plain layers loses nothing.
        """
        masks = {f"{name}.weight": one.kept() for name, one in prunable_layers(trained).items()}
        if sparsity is not None:
            layers = variational_layers(trained).items()
            signal = {f"{n}.weight": one.weight.abs() / one.log_sigma.exp() for n, one in layers}
            masks = without_lowest(signal, sparsity)
        return cls._made(architecture, dict(trained.named_parameters()), masks, steps, lr)

    @classmethod
    def load(cls, path: str | PathLike[str], device: str = "cpu") -> Self:
        header, arrays = read_arrays(Path(path), "sparse")
        weights, masks = {}, {}
        for name, shape in header["shapes"].items():
            values = torch.tensor(arrays[name], device=device)
            if (bits := arrays.get(f"{name}.mask")) is not None:
                kept = np.unpackbits(bits, count=int(np.prod(shape))).reshape(shape)
                masks[name] = torch.tensor(kept, dtype=torch.bool, device=device)
                values = values.new_zeros(shape).masked_scatter(masks[name], values)
            weights[name] = values
        architecture = Architecture.model_validate(header["architecture"])
        return cls._made(architecture, weights, masks, header["steps"], header["lr"])

    def save(self, path: Path, fingerprint: str) -> None:
        """A layer that has lost weights is stored as one bit a weight, and the kept values."""
        arrays, shapes = {}, {}
        for name, weight in self.network.named_parameters():
            arrays[name], shapes[name] = weight.cpu().numpy(), list(weight.shape)
            if name in self.masks and not self.masks[name].all():
                kept = self.masks[name].cpu().numpy()
                arrays[name], arrays[f"{name}.mask"] = arrays[name][kept], np.packbits(kept)
        header = {"architecture": self.architecture.model_dump(), "shapes": shapes}
        header |= {"steps": self.steps, "lr": self.lr, "fingerprint": fingerprint}  # type: ignore[dict-item]
        write_arrays(path, "sparse", header, arrays)

    @property
    def sparsity(self) -> float:
        """The pruned share of the linear and convolutional weights, in percent."""
        return _pruned_share(torch.cat([mask.flatten() for mask in self.masks.values()]))

    @property
    def sparsity_by_layer(self) -> dict[str, float]:
        return {n.removesuffix(".weight"): _pruned_share(mask) for n, mask in self.masks.items()}

    def pruned_by_magnitude(self, sparsity: float) -> Self:
        """A copy without its smallest weights, over all layers at once. Nothing is retrained."""
        network = copy.deepcopy(self.network)
        weights = {name: network.get_parameter(name) for name in self.masks}
        masks = without_lowest({name: weight.abs() for name, weight in weights.items()}, sparsity)
        for name, weight in weights.items():
            weight.mul_(masks[name])
        return replace(self, network=network, masks=masks)

    def adapt(
        self, inputs: Tensor, targets: Tensor, *, transductive: bool = False
    ) -> Callable[[Tensor], Tensor]:
        """Learn one task, and return its function from queries to outputs.

        Batch norm takes the support's statistics or, if `transductive`, the queries' own.
        """
        self._check_inputs(inputs)
        self._check_targets(inputs, targets)
        weights = next(islice(self.adapting(inputs, targets), self.steps, None))
        if not transductive:
            weights |= statistics_of(self.network, weights, inputs)

        def predict(query: Tensor) -> Tensor:
            self._check_inputs(query)
            return self.outputs(weights, query)

        return predict

    def adapting(self, inputs: Tensor, targets: Tensor) -> Iterator[Weights]:
        """The weights after 0, 1, 2, … steps, without noise or KL. Pruned ones get no gradient."""
        pruned = {name: mask for name, mask in self.masks.items() if not mask.all()}

        def loss(weights: Weights) -> Tensor:
            masked = weights | {name: weights[name] * mask for name, mask in pruned.items()}
            return criterion(self.architecture)(self.outputs(masked, inputs), targets)

        weights: Weights = dict(self.network.named_parameters())
        while True:
            yield weights
            weights = inner_step(loss, weights, self.lr)

    def outputs(self, weights: Weights, inputs: Tensor) -> Tensor:
        return functional_call(self.network, weights, (inputs,), tie_weights=False)

    @classmethod
    def _made(
        cls, architecture: Architecture, weights: Weights, masks: Weights, steps: int, lr: float
    ) -> Self:
        with torch.random.fork_rng(devices=[]):
            network = build(architecture).requires_grad_(False).eval()
        network.to(next(iter(weights.values())).device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        every = {}
        for name, weight in network.named_parameters():
            weight.copy_(weights[name])
            if weight.ndim > 1:
                every[name] = masks.get(name, torch.ones_like(weight, dtype=torch.bool))
                weight.mul_(every[name])
        return cls(architecture, network, every, steps, lr)

    def _check_inputs(self, inputs: Tensor) -> None:
        size = self.architecture.size
        shape = (size, size, 3) if size else (1,)
        if inputs.shape[1:] != shape or not len(inputs):
            raise ValueError(f"Expected one or more inputs of shape {shape}; got {inputs.shape}.")

    def _check_targets(self, inputs: Tensor, targets: Tensor) -> None:
        way = self.architecture.outputs
        shape = (len(inputs),) if self.architecture.size else (len(inputs), way)
        if targets.shape != shape:
            raise ValueError(f"Expected targets of shape {shape}; got {targets.shape}.")
        if self.architecture.size and targets.unique().tolist() != list(range(way)):
            raise ValueError(f"This model is {way}-way: give examples of labels 0 to {way - 1}.")


def _pruned_share(mask: Tensor) -> float:
    return 100 * int((~mask).sum()) / mask.numel()


def statistics_of(network: nn.Module, weights: Weights, support: Tensor) -> Weights:
    """Each batch norm's statistics over `support`, as buffers for a network in evaluation mode."""
    found: Weights = {}

    def keep(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3), correction=0)
        found.update({f"{name}.running_mean": mean, f"{name}.running_var": variance})

    hooks = [
        layer.register_forward_pre_hook(partial(keep, name))
        for name, layer in network.named_modules()
        if isinstance(layer, nn.BatchNorm2d)
    ]
    try:
        functional_call(network, weights, (support,))
    finally:
        for hook in hooks:
            hook.remove()
    return found
