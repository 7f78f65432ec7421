"""Files that appear whole or not at all, say what they are, and show if they are damaged."""

import glob
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from shotlab.errors import ShotlabError, plain_message

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each version only adds to the one below it, so a file of any version opens as it is.
VERSIONS = {
    "images": 2,
    "model": 5,
    "winner": 1,
    "scores": 2,
    "record": 1,
    "sparse": 2,
    "posterior": 2,
    "classifier": 4,
    "examples": 1,
    "unsent": 2,
}
ABANDONED_SECONDS = 600
# A safetensors file holds the SHA-256 of all its bytes, taken with zeros in the digest's own place.
DIGEST, BLANK = "sha256", "0" * 64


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
        raise _unwritable(path, error) from None
    try:
        kept = earlier or scratch.stat()  # safetensors would leave a file that only we can read.
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        _take_over(scratch, kept)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Claim `path` as an output, or refuse at once if another run has. A kill ends the claim."""
    target = Path(os.path.realpath(path))
    lock = FileLock(target.parent / f".{target.name}.lock", timeout=0)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target.parent.stat()  # The lock would make the folder that a broken link leads to.
        lock.acquire()
    except Timeout:
        raise ShotlabError(
            f"Another run is writing {path}, and one would undo the other's work.\n"
            "Wait until it has ended and try again, or give another output."
        ) from None
    except OSError as error:
        raise _unwritable(path, error) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes it on release, and not before.
            os.unlink(lock.lock_file)
        lock.release()


def back_up(path: Path) -> Path:
    """Copy it to NAME.before.SUFFIX. A copy that is there already takes the next free number."""
    copy = path.with_stem(f"{path.stem}.before")
    if os.path.lexists(copy):
        numbered = (copy.with_stem(f"{copy.stem}-{number}") for number in count(1))
        copy.rename(next(name for name in numbered if not os.path.lexists(name)))
    with atomic(copy) as scratch:
        shutil.copyfile(path, scratch)
    shutil.copymode(path, copy)
    return copy


def _unwritable(path: Path, error: OSError) -> ShotlabError:
    folder = Path(os.path.realpath(path)).parent
    return ShotlabError(
        plain_message(error)
        or f"{path} cannot be written: {error.strerror} ({folder}).\n"
        "Check that folder and any link to it, or give another path."
    )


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


def record_at(path: Path) -> dict[str, Any]:
    """A stage's record. It is empty if there is none, or just a note that the stage was skipped."""
    absent = not path.exists() or path.read_bytes().strip() == b'{"skipped": true}'
    return {} if absent else read_json(path, "record")


def write_arrays(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a safetensors file. One metadata key, because several are stored in random order."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        save_file(contiguous, scratch, {"shotlab": _stamped(kind, {DIGEST: BLANK, **header})})
        with scratch.open("rb+") as file:
            head = _head(file)
            digest = _digest(head, file)
            file.seek(head.index(BLANK.encode()))
            file.write(digest.encode())


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """What a safetensors file says of itself. Only reading its arrays checks it for damage."""
    with _reading(path, kind), safe_open(path, "numpy") as file:
        return _header(path, kind, file.metadata())


def kind_of(path: Path) -> str | None:
    """The format that a safetensors file names, or None if it is no whole file of ours."""
    try:
        _check_regular(path)
        with safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["shotlab"])["format"].removeprefix("shotlab/")
    except (ShotlabError, OSError, SafetensorError, ValueError, TypeError, KeyError):
        return None


def read_arrays(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with _reading(path, kind), safe_open(path, "numpy") as file:
        header = _header(path, kind, file.metadata())
        _check_digest(path)
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def map_array(path: Path, kind: str, name: str, dtype: type) -> np.ndarray:
    """One array of the file, read from disk as it is used."""
    read_header(path, kind)
    _check_digest(path)
    with path.open("rb") as file:
        entry = json.loads(_head(file)[8:])[name]
        offset = file.tell() + entry["data_offsets"][0]
    return np.asarray(np.memmap(path, dtype, "r", offset, tuple(entry["shape"])))


def _header(path: Path, kind: str, metadata: dict[str, str] | None) -> dict[str, Any]:
    content = _checked(path, kind, (metadata or {}).get("shotlab", "{}"))
    return {key: value for key, value in content.items() if key != DIGEST}


def _head(file: BinaryIO) -> bytes:
    """All of a safetensors file that precedes its arrays: eight bytes of length, then JSON."""
    length = file.read(8)
    return length + file.read(int.from_bytes(length, "little"))


def _digest(head: bytes, rest: Any) -> str:
    return hashlib.file_digest(rest, lambda: hashlib.sha256(head)).hexdigest()


def _check_digest(path: Path) -> None:
    """Refuse a file that does not match its digest. One without a digest is taken as it is."""
    with path.open("rb") as file:
        head = _head(file)
        stored = json.loads(json.loads(head[8:])["__metadata__"]["shotlab"]).get(DIGEST)
        if stored and stored != _digest(head.replace(stored.encode(), BLANK.encode(), 1), file):
            raise ShotlabError(
                f"{path} is damaged: its content does not match the digest that it was saved "
                "with.\nCopy it again from its source, or delete it and make it again."
            )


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
