"""Files that appear whole or not at all, and say what they are."""

import glob
import json
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from shotlab.errors import ShotlabError, plain_message

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each version so far only adds to the one before, so earlier files need no migration.
VERSIONS = {
    "images": 2,
    "model": 4,
    "winner": 1,
    "scores": 1,
    "record": 1,
    "sparse": 1,
    "posterior": 1,
    "classifier": 2,
    "unsent": 2,
}
ABANDONED_SECONDS = 600


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block ends without an error.

    A link stays, and its target is replaced. A replaced file keeps its mode and its owner.
    """
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{target.name}.{os.getpid()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        earlier = _replaceable(path)
        clear_partials(target, ABANDONED_SECONDS)
        scratch.touch(0o600 if earlier else 0o666)
    except OSError as error:
        raise ShotlabError(
            plain_message(error)
            or f"{path} cannot be written: {error.strerror} ({Path(error.filename).parent}).\n"
            "Check that folder and any link to it, or give another path."
        ) from None
    try:
        kept = earlier or scratch.stat()  # safetensors would leave a file that only we can read.
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        _take_over(scratch, kept)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _replaceable(path: Path) -> os.stat_result | None:
    """The status of the file that a write to `path` would replace, if there is one."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    _check_regular(path)
    if path.is_symlink() and not status.st_mode & 0o222:  # As DVC's links into its cache are.
        raise ShotlabError(
            f"{path} links to the read-only {path.resolve()}.\n"
            "Remove the link, or give another path."
        )
    return status


def _check_regular(path: Path) -> None:
    """A rename would destroy a pipe or a device, and a read might wait on it for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise ShotlabError(f"{path} is not a regular file. Give a file's path.")


def _take_over(scratch: Path, kept: os.stat_result) -> None:
    """A user may choose among their own groups. Only root may give a file to someone else."""
    own = scratch.stat()
    if (own.st_uid, own.st_gid) != (kept.st_uid, kept.st_gid):
        for user, group in ((-1, kept.st_gid), (kept.st_uid, -1)):
            with suppress(OSError):
                os.chown(scratch, user, group)
    scratch.chmod(stat.S_IMODE(kept.st_mode))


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
        _check_regular(path)
        with safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["shotlab"])["format"].removeprefix("shotlab/")
    except (ShotlabError, OSError, SafetensorError, ValueError, TypeError, KeyError):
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
        _check_regular(path)
        yield
    except FileNotFoundError:
        raise ShotlabError(f"{path} is missing. Run `dvc repro` to make it.") from None
    except (ValueError, SafetensorError) as error:
        raise ShotlabError(
            f"{path} is not a whole shotlab {kind} file ({error}). Delete it and run `dvc repro`."
        ) from None
