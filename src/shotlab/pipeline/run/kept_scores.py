"""A copy of each evaluation's scores, under the MD5 of its record, which dvc.lock lists.

An experiment's commit holds only the files that git already tracked, so it may lack its scores.
"""

from pathlib import Path

from shotlab.core.hashing import file_digest
from shotlab.core.layout import shared_root
from shotlab.core.storage import write_text


def kept_scores(md5: str) -> Path:
    return shared_root() / "tracking" / "scores" / md5


def keep_scores(record: Path) -> None:
    kept = kept_scores(file_digest(record, "md5"))
    for path in record.with_name("scores").glob("*.json"):
        write_text(kept / path.name, path.read_text(encoding="utf-8"))
