"""The files behind an import path, found without running them."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.hashing import digest, file_digest
from shotlab.plugins.params import FOLDER, OURS


def code_of(use: str) -> str:
    """A digest of the class's file, and of the other plug-in files that it imports."""
    module, found = use.rpartition(".")[0], dict[str, Path]()
    if _file(module) is None:
        raise ShotlabError(
            f"{use} needs the file {module.replace('.', '/')}.py, and there is none in "
            f"{Path.cwd()}.\nCorrect the name, or run this in the project's folder."
        )
    _collect(module, found)
    return digest({name: file_digest(path) for name, path in found.items()})


def _file(module: str) -> Path | None:
    parts = module.split(".")
    if module.startswith(f"{OURS}."):
        base = Path(__file__).parent.joinpath(*parts[2:])
    elif parts[0] == FOLDER:
        base = Path(*parts)
    else:
        return None
    return next(filter(Path.is_file, [base.with_suffix(".py"), base / "__init__.py"]), None)


def _collect(module: str, found: dict[str, Path]) -> None:
    if module not in found and (path := _file(module)):
        found[module] = path
        for other in [module.rpartition(".")[0], *_imports(module, path)]:
            _collect(other, found)


def _imports(module: str, path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise ShotlabError(f"{path}, line {error.lineno}: {error.msg}.") from None
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
