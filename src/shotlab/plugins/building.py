"""From an import path to a module. What a plug-in's own code raises keeps its traceback."""

import inspect
import logging
import sys
from importlib import import_module
from pathlib import Path

from torch import Tensor, nn

from shotlab.errors import ShotlabError
from shotlab.plugins.files import code_of
from shotlab.plugins.params import FOLDER, Plugin

log = logging.getLogger(__name__)


def class_of(plugin: Plugin) -> type[nn.Module]:
    module, _, name = plugin.use.rpartition(".")
    if plugin.code not in ("", code_of(plugin.use)) and module.startswith(FOLDER):
        log.warning("The code of %s has changed since this model was trained.", plugin.use)
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    found = getattr(import_module(module), name, None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise ShotlabError(f"{module} has no class {name} that is a torch.nn.Module. Check `use`.")
    return found


def build(kind: type[nn.Module], plugin: Plugin, **given: object) -> nn.Module:
    """`given` is passed by position, and the options by name."""
    try:
        inspect.signature(kind).bind(*given.values(), **plugin.options)
    except TypeError as error:
        arguments = ", ".join([*given, *(f"{name}=…" for name in plugin.options)])
        raise ShotlabError(
            f"{plugin.use}({arguments}) cannot be called: {error}.\nCorrect its __init__, or its "
            "options or its kind under plugins in params.yaml."
        ) from None
    module = kind(*given.values(), **plugin.options)
    vars(module)["is_plugin"] = True  # For `Hardware.place`.
    return module


def shaped(output: Tensor, plugin: Plugin, **expected: int) -> Tensor:
    """A wrong shape might broadcast, and be scored without complaint."""
    shape = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if shape != (wanted := tuple(expected.values())):
        raise ShotlabError(
            f"{plugin.use} returned {shape}. It must return ({', '.join(expected)}), here {wanted}."
        )
    return output
