"""Running a user's module: reading what it returns, and leaving it as it was."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from shotlab.errors import ShotlabError

# What Transformers, DINOv2 and others call an image's features, with the most pooled first.
FEATURE_KEYS = (
    *("image_embeds", "pooler_output", "x_norm_clstoken", "embedding", "embeddings"),
    *("features", "feature_maps", "last_hidden_state"),
)
# How many references are followed from a function to the modules that it uses.
DEPTH = 5


def features_in(output: Any, name: str) -> Any:
    """The features in what the network `name` returned.

    Of a list, a tuple or a dict, that is its only tensor, the entry with a usual name for features,
    or the last of several layers' outputs. Anything else comes back as it is.
    """
    if isinstance(output, Mapping):
        parts = {key: value for key, value in output.items() if value is not None}
        for key in filter(parts.__contains__, FEATURE_KEYS):
            return features_in(parts[key], name)
    elif isinstance(output, list | tuple):
        parts = {key: value for key, value in enumerate(output) if value is not None}
    else:
        return output
    values = list(parts.values())
    ranks = {getattr(value, "ndim", -1) for value in values}
    if ranks == {1}:  # A vector for each image.
        return torch.stack(values)
    if len(values) == 1:
        return features_in(values[0], name)
    if ranks in ({3}, {4}):
        return values[-1]
    found = (
        f"{key!r}: {tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__}"
        for key, value in parts.items()
    )
    raise ShotlabError(
        f"{name} returned a {type(output).__name__} of {', '.join(found) or 'nothing'}, and its "
        "features cannot be told from that.\nReturn them alone, as in "
        f"`lambda images: network(images)[{next(iter(parts), 0)!r}]`."
    )


def channels_first(maps: Tensor, last_if_unclear: bool = False) -> Tensor:
    """A square image's maps as (images, channels, side, side), from either layout."""
    if maps.ndim != 4 or maps.shape[1] != maps.shape[2]:
        return maps
    return maps.movedim(3, 1) if maps.shape[3] != maps.shape[2] or last_if_unclear else maps


@contextmanager
def preserved(module: nn.Module) -> Iterator[None]:
    """Afterwards the module has its weights, buffers, gradients and modes as they were before."""
    modes = {part: part.training for part in module.modules()}
    kept = [
        (table, name, tensor, tensor.data, tensor.detach().to("cpu", copy=True))
        for part in modes
        for table in (part._parameters, part._buffers)
        for name, tensor in table.items()
        if tensor is not None and not nn.parameter.is_lazy(tensor)
        if tensor.layout == torch.strided and not tensor.is_meta
    ]
    leaves = {one[2]: (one[2].requires_grad, one[2].grad) for one in kept if one[2].is_leaf}
    for tensor in leaves:
        tensor.grad = None
    try:
        yield
    finally:
        for part, training in modes.items():
            if part.training != training:
                _set_mode(part, training)
        for table, name, tensor, data, values in kept:
            # A buffer of another shape is a cache that has grown, and other attributes know that.
            if name in table and getattr(table[name], "shape", None) == values.shape:
                if table[name] is not tensor:
                    table[name] = tensor  # type: ignore[assignment]
                if tensor.device != data.device or tensor.dtype != data.dtype:
                    tensor.data = data
                if not torch.equal(tensor.detach().cpu(), values):
                    tensor.data.copy_(values)
        for tensor, (learns, gradient) in leaves.items():
            tensor.grad = gradient
            if tensor.requires_grad != learns:
                tensor.requires_grad_(learns)


class Evaluating(ExitStack):
    """While it is open, the modules behind `things` are in evaluation mode, and `preserved`."""

    def __init__(self, *things: object) -> None:
        super().__init__()
        self.things, self.held = things, set[nn.Module]()

    def __enter__(self) -> "Evaluating":
        for module in _modules_behind(self.things, DEPTH, set()):
            self._hold(module)
        self.enter_context(torch.no_grad())
        return self

    def call(self, function: Callable[[Tensor], Any], images: Tensor) -> Any:
        """Call the function. Any other module that it runs, however it finds it, is held too."""
        thread = threading.get_ident()

        def before(module: nn.Module, _inputs: Any) -> None:
            if threading.get_ident() == thread:
                self._hold(module)

        with register_module_forward_pre_hook(before):
            return function(images)

    def _hold(self, module: nn.Module) -> None:
        if module not in self.held:
            self.held.update(module.modules())
            self.enter_context(preserved(module))
            _set_mode(module, False)


def _set_mode(module: nn.Module, training: bool) -> None:
    """By its own `train`, which may keep a cache up to date. An exported module has none."""
    with suppress(NotImplementedError):
        module.train(training)
    for part in module.modules():
        part.training = training


def _modules_behind(things: Iterable[Any], depth: int, seen: set[int]) -> Iterator[nn.Module]:
    """The modules among these, and those that their methods, closures and attributes lead to."""
    for thing in things:
        if isinstance(thing, nn.Module):
            yield thing
        elif depth and id(thing) not in seen:
            seen.add(id(thing))
            yield from _modules_behind(_references(thing), depth - 1, seen)


def _references(thing: Any) -> list[Any]:
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.isfunction(thing):
        found = [thing.__defaults__, thing.__kwdefaults__]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                found.append(cell.cell_contents)
        return found + [thing.__globals__.get(name) for name in _names(thing.__code__)]
    if isinstance(thing, dict | list | tuple):
        return list(thing.values() if isinstance(thing, dict) else thing)
    if inspect.ismodule(thing) or inspect.isclass(thing):
        return []
    return list(getattr(thing, "__dict__", {}).values())


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
