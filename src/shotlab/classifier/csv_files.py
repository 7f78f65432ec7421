"""Writing CSV in which a user's text stays text, and in which no finished row is lost."""

import csv
import hashlib
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copyfile
from typing import TextIO

from shotlab.core.storage import atomic

log = logging.getLogger(__name__)

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
COLUMNS, REASONS, NOVELTY = ["path", "label", "confidence"], ["best_class", "reason"], ["novelty"]
HEADERS = [COLUMNS + reasons + novelty for reasons in ([], REASONS) for novelty in ([], NOVELTY)]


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


def holds_predictions(path: Path) -> bool:
    """Whether it has our columns and no others, which would be a user's work."""
    with suppress(csv.Error), _text(path, "r") as file:
        rows = csv.reader(file)
        header = next(rows, None)
        return header in HEADERS and all(len(row) <= len(header) for row in rows)
    return False


def stamp(path: Path) -> tuple[str, int, int]:
    """It changes when the file does."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


class Unfinished:
    """The rows so far, in a file beside the output whose name stands for the `command`."""

    def __init__(self, output: Path, command: object, columns: list[str]) -> None:
        key = hashlib.sha256(ascii(command).encode()).hexdigest()[:8]
        self.path = output.with_name(f"{output.stem}.unfinished-{key}.csv")
        self.output, self.columns, self.done = output, columns, Counter[str]()

    @contextmanager
    def writing(self, images: Iterable[Path]) -> Iterator[TextIO]:
        """`images` are the queries. Rows of others, or of those that have changed, are dropped."""
        kept = self._kept(images) if self.path.is_file() else []
        with csv_file(self.path) as file:
            for row in [self.columns, *kept]:
                write_row(file, row)
        self.done.update(row[0] for row in kept)
        if kept:
            log.warning("Going on after the %d row(s) in %s.", len(kept), self.path)
        try:
            with _text(self.path, "a") as file:
                yield file
        except KeyboardInterrupt:
            log.warning("The finished rows are in %s. The same command goes on.", self.path)
            raise

    def is_done(self, image: Path) -> bool:
        """True as many times as the image has a row."""
        if found := self.done[cell := as_cell(image)] > 0:
            self.done[cell] -= 1
        return found

    def finish(self) -> None:
        with atomic(self.output) as scratch:
            copyfile(self.path, scratch)
        self.path.unlink()

    def _kept(self, images: Iterable[Path]) -> list[list[str]]:
        written = self.path.stat().st_mtime_ns
        with _text(self.path, "r") as file:
            rows = list(csv.reader(line for line in file if line.endswith(("\n", "\r"))))[1:]
        rows = [row for row in rows if len(row) == len(self.columns)]
        listed, unchanged = {row[0] for row in rows}, set()
        for image in images:
            with suppress(OSError):
                # A copy can keep an old time of modification, but not of its last change.
                if (cell := as_cell(image)) in listed and os.stat(image).st_ctime_ns <= written:
                    unchanged.add(cell)
        return [row for row in rows if row[0] in unchanged]


def _text(path: Path, mode: str) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")  # type: ignore[return-value]
