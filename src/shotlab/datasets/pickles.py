"""Pickles that may hold NumPy arrays and plain containers, and nothing else."""

import collections
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from shotlab.datasets.download import damaged
from shotlab.errors import ShotlabError


class _RefusedError(Exception):
    """The pickle asks for more than data. The argument says what."""


def _latin1(text: str, encoding: str) -> bytes:
    """How protocols 0 to 2 store bytes. The real `_codecs.encode` would load any codec."""
    if encoding != "latin1":
        raise _RefusedError(f"the codec {encoding}")
    return text.encode("latin1")


class _Array(np.ndarray):
    """Stands in for `ndarray`, whose own constructor would turn any bytes into object pointers."""

    def __new__(cls, *_: object) -> "_Array":
        raise _RefusedError("ndarray as a function")


def _dtype(code: str, *_: object) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biufSU":
        raise _RefusedError(f"the array type {dtype}")
    return dtype


def _empty(*_: object) -> np.ndarray:
    return np.empty(0, np.uint8)


def _scalar(dtype: np.dtype, data: str | bytes) -> np.generic:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)[0]


def _from_buffer(data: bytes, dtype: np.dtype, shape: tuple[int], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


_NUMPY: dict[tuple[str, str], Callable[..., Any]] = {
    ("multiarray", "_reconstruct"): _empty,
    ("multiarray", "scalar"): _scalar,
    ("numeric", "_frombuffer"): _from_buffer,
}
_ALLOWED: dict[tuple[str, str], Callable[..., Any]] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _dtype,
    ("_codecs", "encode"): _latin1,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "defaultdict"): collections.defaultdict,
    **{
        (f"numpy.{core}.{module}", name): function
        for (module, name), function in _NUMPY.items()
        for core in ("core", "_core")
    },
    **{
        (module, container.__name__): container
        for container in (list, dict, tuple, set, frozenset)
        for module in ("builtins", "__builtin__")
    },
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise _RefusedError(f"{module}.{name}")
        return _ALLOWED[module, name]


def read_pickle(path: Path, *keys: str) -> list[Any]:
    with path.open("rb") as file:
        return unpickle(file, path, *keys)


def unpickle(file: IO[bytes], path: Path, *keys: str) -> list[Any]:
    """The values of `keys` in a pickled dictionary. `path` names the file in errors."""
    try:
        loaded = _Unpickler(file, encoding="latin1").load()
        content = {text(key): value for key, value in loaded.items()}
    except _RefusedError as what:
        raise ShotlabError(
            f"{path} is refused: it names {what}, and a data pickle may hold only arrays and "
            "plain containers.\nGet the data set from another source."
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise damaged(path, error) from None
    if missing := [key for key in keys if key not in content]:
        raise ShotlabError(
            f'{path} has no "{missing[0]}", so it is not the file that its name says.\n'
            "Replace it with a copy in one of the layouts in docs/data.md."
        )
    return [content[key] for key in keys]


def text(name: str | bytes) -> str:
    """Some copies of the data sets store their keys and class names as bytes."""
    return name.decode() if isinstance(name, bytes) else name
