"""Digests of content, and the seeds that are derived from them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def digest(*parts: object) -> str:
    """Sixteen hex digits that depend on the JSON form of `parts` alone."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of these files, and of the files in these folders but for Python's caches."""
    files = (file for path in paths for file in [path, *sorted(path.rglob("*"))])
    return digest([file_digest(f) for f in files if f.is_file() and "__pycache__" not in f.parts])


def derive_seed(*parts: object) -> int:
    """A seed for the random stream that `parts` name. Other names give unrelated streams."""
    return int(digest(*parts), 16) >> 1
