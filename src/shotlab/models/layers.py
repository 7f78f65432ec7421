"""Reading a frozen network at several depths, each pooled in several ways."""

import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.models.foreign import channels_first
from shotlab.models.pretrained.hub import HubEncoder

MOST_LAYERS = 6
# A pretrained network's maps that are less reduced than this cost much and tell little.
LEAST_REDUCTION = 4
LAYOUT_SIDE = 3
OUR_BLOCKS = re.compile(r"(^|\.)(stem\.blocks\.\d+|block)$")


class Reading(NamedTuple):
    """`parts` has (images, features) of length 1, by name. `last` is the last layer's maps."""

    parts: dict[str, Tensor]
    last: Tensor


class Layers(nn.Module):
    """Reads a network that takes (images, side, side, RGB), from 0 to 255, in one pass.

    The first part is the network's own output. The others are each layer's class token, if it
    has one, and the mean, maximum and standard deviation over its positions. With `layout`, there
    are also its means over a coarse grid, which a convolutional network's other parts lack.
    """

    def __init__(self, network: nn.Module, probe: Tensor, *, layout: bool = False) -> None:
        super().__init__()
        self.network, self.layout = network, layout
        paths = {module: path for path, module in network.named_modules()}
        self.paths = dict(enumerate((paths[module] for module in _stages(network)), 1))
        shapes: dict[int, list[Sequence[int]]] = {number: [] for number in self.paths}
        with torch.no_grad():
            self._run(probe, lambda number, out: shapes[number].append(getattr(out, "shape", ())))
        once = {number: seen[0] for number, seen in shapes.items() if len(seen) == 1}
        usable = [self.paths[number] for number, shape in once.items() if len(shape) in (3, 4)]
        # A layer with as many channels as rows does not show its layout, but the others do.
        shown = any(len(shape) == 4 and shape[2] != shape[3] for shape in once.values())
        hub = _hub(network)
        self.channels_last = bool(hub and not hub.first_pooling and (shown or hub.channels_last))
        step = math.ceil(len(usable) / MOST_LAYERS)
        self.paths = {n: path for n, path in enumerate(usable, 1) if (len(usable) - n) % step == 0}

    def forward(self, images: Tensor) -> Reading:
        parts: dict[str, Tensor] = {}
        last: list[Tensor] = []

        def pool(number: int, output: Tensor) -> None:
            token, maps = self._split(output)
            last[:] = [maps]
            parts.update({f"layer {number}, {how}": x for how, x in _pooled(token, maps)})
            if self.layout:
                parts[f"layer {number}, layout"] = _layout(maps)

        output = self._run(images, pool).flatten(1)
        named = {"output": output} | parts
        unit = {name: F.normalize(values) for name, values in named.items()}
        return Reading(unit, last[0] if last else output[..., None, None])

    def _run(self, images: Tensor, take: Callable[[int, Any], None]) -> Tensor:
        """`take` sees each layer's output at once, since the next may overwrite it."""
        thread = threading.get_ident()

        def hook(number: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
            if threading.get_ident() == thread:  # A server's threads share the network.
                take(number, output[0] if isinstance(output, tuple) else output)

        with ExitStack() as hooks:
            for number, path in self.paths.items():
                module = self.network.get_submodule(path)
                hooks.enter_context(module.register_forward_hook(partial(hook, number)))
            return self.network(images)

    def _split(self, output: Tensor) -> tuple[Tensor | None, Tensor]:
        """The class token, and (images, channels, height, width). Neither has registers."""
        if output.ndim == 4:
            return None, channels_first(output, self.channels_last)
        tokens = F.layer_norm(output, output.shape[2:])
        hub = _hub(self.network)
        assert hub  # Our own networks have no tokens.
        maps = hub.as_maps(tokens)
        return tokens[:, 0] if maps.shape[2] ** 2 < tokens.shape[1] else None, maps


def _pooled(token: Tensor | None, maps: Tensor) -> Iterator[tuple[str, Tensor]]:
    if token is not None:
        yield "class token", token
    positions = maps.flatten(2).mT
    yield "mean", (mean := positions.mean(1))
    if positions.shape[1] > 1:
        yield "maximum", positions.amax(1)
        yield "deviation", (positions - mean[:, None]).square().mean(1).sqrt()


def _layout(maps: Tensor) -> Tensor:
    """Adaptive average pooling as two products, which ONNX applies alike at any size."""
    down, across = (
        F.adaptive_avg_pool1d(torch.eye(side, device=maps.device), LAYOUT_SIDE)
        for side in maps.shape[2:]
    )
    return torch.einsum("nchw,hi,wj->nijc", maps, down, across).flatten(1)


def _hub(network: nn.Module) -> HubEncoder | None:
    return next((part for part in network.modules() if isinstance(part, HubEncoder)), None)


def _stages(network: nn.Module) -> list[nn.Module]:
    """The modules that may be layers, in order.

    timm lists its models' own. The Hub's other models keep most weights in one list of layers.
    """
    if (hub := _hub(network)) is None:
        return [module for path, module in network.named_modules() if OUR_BLOCKS.search(path)]
    modules = dict(hub.network.named_modules())
    listed: Any = getattr(hub.network, "feature_info", [])
    stages = [
        modules[entry["module"]]
        for entry in listed
        if entry["module"] in modules and entry["reduction"] >= LEAST_REDUCTION
    ]
    lists = [part for part in modules.values() if isinstance(part, nn.ModuleList | nn.Sequential)]
    return stages or list(max(lists, key=_size, default=[]))


def _size(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())
