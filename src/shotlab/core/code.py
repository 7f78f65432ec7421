"""The files that a piece of code runs or reads, found from its source without running it."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from os.path import isfile
from pathlib import Path

from shotlab.core.hashing import digest, file_digest
from shotlab.errors import ShotlabError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the repository's files in `project`. An editable install has the repository.
REPOSITORY = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
PLUGINS = Path("plugins")


def files_of(*modules: str, within: tuple[str, ...] = ("",)) -> dict[str, Path]:
    """The files of those modules and of all that they import, in shotlab or in the lab's folder.

    Imports inside functions count. `within` has the starts of the names that are followed.
    """
    found: dict[str, Path] = {}
    waiting, seen = list(modules), set()
    while waiting:
        module = waiting.pop()
        if module not in seen and module.startswith(within) and (path := file_of(module)):
            found[module] = path
            package = module if path.stem == "__init__" else module.rpartition(".")[0]
            waiting += [module.rpartition(".")[0], *_imported(parsed(path), package)]
        seen.add(module)
    return found


def file_of(module: str) -> Path | None:
    """A module's file: an absolute path in shotlab, or a relative one in the lab's folder."""
    top, *parts = module.split(".")
    base = "/".join([str(PACKAGE) if top == "shotlab" else top, *parts])
    files = filter(isfile, [f"{base}.py", f"{base}/__init__.py"] if top else [])
    return next(map(Path, files), None)


def code_digest(*modules: str, within: tuple[str, ...] = ("",)) -> str:
    files = files_of(*modules, within=within)
    return digest({name: file_digest(path) for name, path in files.items()})


def parsed(path: Path) -> ast.Module:
    try:
        return _parse(path.read_bytes())
    except SyntaxError as error:
        raise ShotlabError(f"{path}, line {error.lineno}: {error.msg}.") from None


_parse = cache(ast.parse)


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child, package)
