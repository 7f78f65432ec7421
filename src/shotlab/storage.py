"""Files that appear whole or not at all, and say what they are."""

import glob
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from shotlab.errors import ShotlabError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each version so far only adds to the one before, so earlier files need no migration.
VERSIONS = {
    "images": 1,
    "model": 2,
    "winner": 1,
    "scores": 1,
    "record": 1,
    "sparse": 1,
    "classifier": 1,
    "unsent": 1,
}
ABANDONED_SECONDS = 600


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_partials(path, ABANDONED_SECONDS)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        scratch.touch()
        mode = scratch.stat().st_mode  # safetensors would leave a file that only its owner reads.
        yield scratch
        scratch.chmod(mode)
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def clear_partials(path: Path, older_than: float) -> None:
    """Delete what killed processes wrote towards `path`, if it has lain for so many seconds."""
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime >= older_than:
                left.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def save_figure(figure: "Figure", path: Path) -> None:
    """As PNG or PDF, with no date or version, so that the same figure gives the same bytes."""
    unstamped = ["Software"] if path.suffix == ".png" else ["Creator", "Producer", "CreationDate"]
    with atomic(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:], dpi=100, metadata=dict.fromkeys(unstamped))


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_text(path, _stamped(kind, content) + "\n")


def read_json(path: Path, kind: str) -> dict[str, Any]:
    with _reading(path, kind):
        return _checked(path, kind, path.read_bytes())


def write_arrays(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a safetensors file. One metadata key, because several are stored in random order."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        save_file(contiguous, scratch, metadata={"shotlab": _stamped(kind, header)})


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _reading(path, kind), safe_open(path, "numpy") as file:
        return _checked(path, kind, (file.metadata() or {}).get("shotlab", "{}"))


def kind_of(path: Path) -> str | None:
    """The format that a safetensors file names, or None if it is no whole file of ours."""
    try:
        with safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["shotlab"])["format"].removeprefix("shotlab/")
    except (OSError, SafetensorError, ValueError, TypeError, KeyError):
        return None


def read_arrays(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    header = read_header(path, kind)
    with safe_open(path, "numpy") as file:
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def map_array(path: Path, kind: str, name: str, dtype: type) -> np.ndarray:
    """One array of the file, read from disk as it is used."""
    read_header(path, kind)
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        entry = json.loads(file.read(length))[name]
    offset = 8 + length + entry["data_offsets"][0]
    return np.asarray(np.memmap(path, dtype, "r", offset, tuple(entry["shape"])))


def _stamped(kind: str, content: Mapping[str, Any]) -> str:
    return json.dumps({"format": f"shotlab/{kind}", "version": VERSIONS[kind], **content})


def _checked(path: Path, kind: str, text: str | bytes) -> dict[str, Any]:
    content = json.loads(text)
    if not isinstance(content, dict) or content.pop("format", None) != f"shotlab/{kind}":
        raise ShotlabError(f"{path} is not a shotlab {kind} file. Check the path.")
    if (version := content.pop("version", None)) not in range(1, VERSIONS[kind] + 1):
        raise ShotlabError(
            f"{path} has version {version} of the {kind} format, and this shotlab reads "
            f"up to version {VERSIONS[kind]}. Upgrade shotlab."
        )
    return content


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ShotlabError(f"{path} is missing. Run `dvc repro` to make it.") from None
    except (ValueError, SafetensorError) as error:
        raise ShotlabError(
            f"{path} is not a whole shotlab {kind} file ({error}). Delete it and run `dvc repro`."
        ) from None
