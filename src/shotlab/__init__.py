"""A few-shot learning lab."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"
__all__ = ["benchmark", "compare", "evaluate", "heads", "load"]

# Imported by name and on first use, so that `import shotlab` is quick and no stage depends on them.
_MODULES = {"benchmark": "episodes", "compare": "result", "evaluate": "scoring", "load": "models"}


def __getattr__(name: str) -> Any:
    if name == "heads":
        return import_module("shotlab.heads")
    if name not in _MODULES:
        raise AttributeError(f"module 'shotlab' has no attribute {name!r}")
    return getattr(import_module(f"shotlab.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
