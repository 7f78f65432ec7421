"""A plug-in's class: importing and building it, and finding the hooks that training calls.

What a plug-in's own code raises keeps its traceback.
"""

import ast
import inspect
import logging
import re
from collections.abc import Callable, Collection
from typing import TypeVar

from torch import Tensor, nn

from shotlab.core.code import code_digest, files_of, parsed
from shotlab.errors import ShotlabError
from shotlab.methods.plugins.entries import PACKAGES, Plugin
from shotlab.models.loading import imported

log = logging.getLogger(__name__)

P = TypeVar("P", bound=Plugin)

# What training calls if a plug-in has it, and with what.
HOOKS = {"loss": ("batch",), "optimizer": ("weights", "lr"), "lr_factor": ("done",)}
LOOKS_LIKE_ONE = re.compile(r"(?!_)(.*(loss|optimi[sz]er|schedul).*|lr_factor|training_step|embed)")


def with_code(plugin: P) -> P:
    """The same with a digest of its files, by which a loaded model notices an edit."""
    code = code_digest(plugin.module, within=("plugins", "shotlab.plugins."))
    return plugin.changed({"code": code})


def class_of(plugin: Plugin) -> type[nn.Module]:
    found = imported(plugin.use)
    if plugin.use.startswith("plugins.") and plugin.code not in ("", with_code(plugin).code):
        log.warning("The code of %s has changed since this model was trained.", plugin.use)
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


def shaped(output: Tensor, plugin: Plugin, part: str = "", /, **expected: int) -> Tensor:
    """A wrong shape might broadcast, and be scored without complaint."""
    shape = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if shape != (wanted := tuple(expected.values())):
        raise ShotlabError(
            f"{plugin.use}{part} returned {shape}. It must return "
            + (
                f"({', '.join(expected)}), here {wanted}."
                if expected
                else "one number, as a tensor."
            )
        )
    return output


def hooks_of(module: nn.Module, plugin: Plugin, also: Collection[str] = ()) -> dict[str, Callable]:
    """Those of `HOOKS` that its class has. `also` are the other methods that shotlab calls.

    One with other arguments is the plug-in's own affair, if its code calls it.
    """
    refuse_idle(type(module), plugin, [*HOOKS, *also])
    hooks = {}
    for name in HOOKS:
        if not inspect.isroutine(getattr(type(module), name, None)):
            continue
        try:
            inspect.signature(hook := getattr(module, name)).bind(*HOOKS[name])
            hooks[name] = hook
        except TypeError as error:
            if name in _methods(type(module)) - _mentioned(plugin):
                raise ShotlabError(
                    f"{plugin.use}.{_signature(name)} cannot be called: {error}.\nGive it those "
                    "arguments, or another name if it is not meant for training to call."
                ) from None
    return hooks


def refuse_idle(kind: type[nn.Module], plugin: Plugin, called: Collection[str] = ()) -> None:
    """A method that is named like a hook must be `called` by shotlab, or by the plug-in's code."""
    for name in sorted(_methods(kind) - {*called} - _mentioned(plugin)):
        if LOOKS_LIKE_ONE.fullmatch(name):
            offered = ", ".join(_signature(hook) for hook in HOOKS if hook in called)
            raise ShotlabError(
                f"{plugin.use}.{name} would never be called: training calls "
                f"{offered or 'no hook'} of this kind of plug-in.\n"
                "Rename it, call it from your own code, or take it out."
            )


def _signature(name: str) -> str:
    return f"{name}({', '.join(HOOKS[name])})"


def _methods(kind: type[nn.Module]) -> set[str]:
    """Those that plug-ins' files define. A submodule or a value is none."""
    written = (base for base in kind.__mro__ if base.__module__.startswith(PACKAGES))
    names = (name for base in written for name in vars(base))
    return {name for name in names if inspect.isroutine(getattr(kind, name, None))}


def _mentioned(plugin: Plugin) -> set[str]:
    """The attributes that its files read, other than those of `super()`."""
    files = files_of(plugin.module, within=PACKAGES).values()
    trees = (parsed(file) for file in files if file.suffix == ".py")
    return {
        node.attr
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "super()"
    }
