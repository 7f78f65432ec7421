"""Finding the methods, which shotlab's own modules and a lab's plug-ins register alike.

A module in shotlab/methods/ or in the lab's plugins/ registers by defining `methods(lab)`, which
yields `Method` records. It may also have `SECTIONS`, the types of further parts of params.yaml.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from importlib import import_module
from itertools import combinations
from pathlib import Path
from types import ModuleType
from typing import Any

from shotlab.core.code import PACKAGE, PLUGINS, parsed
from shotlab.core.lab import Lab
from shotlab.evaluation.method import Method, Scoring
from shotlab.training.recipe import Recipe

REGISTERS = re.compile(rb"^def methods\(lab\b", re.MULTILINE)


def modules() -> Iterator[ModuleType]:
    """The modules that register methods. No other file of a lab's plugins/ is imported."""
    for folder, package in ((PACKAGE / "methods", "shotlab.methods"), (PLUGINS, "plugins")):
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(folder).with_suffix("").parts
            if all(map(str.isidentifier, parts)) and REGISTERS.search(path.read_bytes()):
                if folder == PLUGINS:
                    parsed(path)  # For a plain message about a syntax error.
                    sys.path[:0] = {str(Path.cwd())} - {*sys.path}
                yield import_module(".".join([package, *parts]).removesuffix(".__init__"))


def offered(lab: Lab) -> list[Method]:
    """Every method that these parameters describe, listed or not."""
    return [
        replace(method, module=module.__name__)
        for module in modules()
        for method in module.methods(lab)
    ]


def sections(lab: Lab) -> dict[str, Any]:
    """The type of each section of params.yaml that a method or a recipe may read."""

    def of(recipe: Recipe) -> Iterator[tuple[str, Any]]:
        if isinstance(recipe.params, type):
            yield recipe.section, recipe.params
        yield from recipe.reads.items()
        for earlier in recipe.starts_from:
            yield from of(earlier)

    found = dict(item for method in offered(lab) for one in method.recipes for item in of(one))
    for module in modules():
        found |= getattr(module, "SECTIONS", {})
    return found


def chosen(lab: Lab) -> list[Scoring]:
    """Each method that params.yaml asks for, on each of its data sets and with each seed."""
    methods = offered(lab)
    placed = [(method, dataset) for method in methods for dataset in method.datasets or ()]
    for dataset in lab.datasets:
        unlisted = {method.name for method, on in placed if on == dataset}
        for name in (listed := lab.methods_on(dataset)):
            if listed.count(name) > 1:
                raise lab.error(f"{name} is in two lists under methods. Keep it in one.")
            found = [one for one in methods if one.name == name and one.datasets is None]
            if not (found or name in unlisted):
                raise lab.error(_unknown(name, dataset, methods))
            placed += [(method, dataset) for method in found]
    for (first, on), (second, dataset) in combinations(placed, 2):
        if (first.name, on) == (second.name, dataset) and not _parts_of_one(first, second):
            raise lab.error(f"two methods are named {first.name}. Rename one, or list it once.")
    # Those that are listed come first, in the order of params.yaml.
    placed.sort(key=lambda one: one[0].datasets is not None)
    return [
        Scoring(lab, method, dataset, seed)
        for method, dataset in placed
        for seed in (lab.seeds if method.seeds is None else method.seeds)
    ]


def _parts_of_one(first: Method, second: Method) -> bool:
    """Whether one module has shared a method's tasks out between these two."""
    apart = bool(first.tasks and second.tasks) and {*first.tasks}.isdisjoint(second.tasks)
    return apart and first.module == second.module and first.group != second.group


def _unknown(name: str, dataset: str, methods: list[Method]) -> str:
    if name in (names := {method.name for method in methods}):
        return f"methods lists {name}, whose own section has nothing for {dataset}. Take it out."
    near = "".join(f" Did you mean {one}?" for one in get_close_matches(name, names, 1))
    return (
        f"methods lists {name}, which is no method.{near}\n"
        "Correct the name, or describe it under evaluate.learners, ablate or heads."
    )
