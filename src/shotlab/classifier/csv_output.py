"""Writing CSV in which a user's text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from shotlab.core.storage import atomic

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


@contextmanager
def csv_file(path: Path | None) -> Iterator[TextIO]:
    """Standard output if there is no path. A file name that is not UTF-8 keeps its bytes."""
    if path is None:
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
        yield sys.stdout
        return
    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def as_cell(value: object) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = str(value)
    return "'" + text if FORMULA.match(text) and not NEGATIVE_NUMBER.fullmatch(text) else text


def write_row(file: TextIO, cells: Iterable[object]) -> None:
    texts = list(map(as_cell, cells))
    # Some spreadsheets also split at a semicolon or a tab, which would free a formula after it.
    quote_all = any(re.search("[;\t\r]", text) for text in texts)
    csv.writer(
        file, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    ).writerow(texts)
