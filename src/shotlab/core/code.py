"""The files that a piece of code runs, found from its imports without running it.

This is the one answer to "has the code changed": DVC's dependencies, the keys of checkpoints,
studies, cached features and cached scores, and a plug-in's digest all come from here.
"""

import ast
import os
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from shotlab.core.hashing import digest, file_digest
from shotlab.errors import ShotlabError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the repository's files in `project`. An editable install has the repository.
REPOSITORY = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
ROOTS = {"shotlab": PACKAGE, "stages": REPOSITORY / "stages", "plugins": Path("plugins")}
DATA = (".jinja", ".json", ".cpp", ".hpp")


def files_of(*modules: str, within: tuple[str, ...] = ("",)) -> dict[str, Path]:
    """Those modules and all that they import, by name, with the data files beside them.

    Imports inside functions count. `within` has the starts of the names that are followed.
    """
    found: dict[str, Path] = {}
    waiting, seen = list(modules), set()
    while waiting:
        module = waiting.pop()
        if module not in seen and module.startswith(within) and (path := file_of(module)):
            found[module] = path
            package = module if path.stem == "__init__" else module.rpartition(".")[0]
            waiting += [module.rpartition(".")[0], *_imports(path, path.read_bytes(), package)]
            if path.stem == "__init__" and path.is_absolute():
                beside = (file for file in path.parent.iterdir() if file.suffix in DATA)
                found |= {f"{module}/{file.name}": file for file in beside}
        seen.add(module)
    return found


def code_digest(*modules: str, within: tuple[str, ...] = ("",)) -> str:
    files = files_of(*modules, within=within)
    return digest({name: file_digest(path) for name, path in files.items()})


def file_of(module: str) -> Path | None:
    top, *parts = module.split(".")
    if top not in ROOTS:
        return None
    base = "/".join([str(ROOTS[top]), *parts])  # As text, since most names are no file.
    return next(map(Path, filter(os.path.isfile, [f"{base}.py", f"{base}/__init__.py"])), None)


@cache
def _imports(path: Path, source: bytes, package: str) -> list[str]:
    try:
        return list(_named(ast.parse(source), package))
    except SyntaxError as error:
        raise ShotlabError(f"{path}, line {error.lineno}: {error.msg}.") from None


def _named(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), package)
        yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _named(child, package)
