"""Digests of content, and the seeds that are derived from them."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Sixteen hex digits that depend on the JSON form of `parts` alone."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def derive_seed(*parts: object) -> int:
    """A seed for the random stream that `parts` name. Other names give unrelated streams."""
    return int(digest(*parts), 16) >> 1
