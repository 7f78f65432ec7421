"""Writing CSV in which a user's text stays text, and in which no finished row is lost."""

import csv
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from shotlab.core.hashing import file_digest
from shotlab.core.storage import atomic, back_up, write_text
from shotlab.errors import ShotlabError

log = logging.getLogger(__name__)

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
COLUMNS, REASONS, NOVELTY = ["path", "label", "confidence"], ["best_class", "reason"], ["novelty"]
BOX = ["left", "top", "right", "bottom", "area"]
HEADERS = [COLUMNS + a + b + c for a in ([], REASONS) for b in ([], NOVELTY) for c in ([], BOX)]


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as scratch, _text(scratch, "w") as file:
        for row in rows:
            write_row(file, row)


def send_row(file: TextIO, cells: Iterable[object]) -> None:
    """The row leaves the process at once, so that a reader has it and a kill cannot lose it."""
    write_row(file, cells)
    file.flush()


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
    return holds_only(path, HEADERS, lambda row, header: len(row) <= len(header))


def holds_only(
    path: Path, headers: list[list[str]], fits: Callable[[list[str], list[str]], bool]
) -> bool:
    """Whether it is a CSV with one of these headers, and every row `fits` that header."""
    with suppress(csv.Error), _text(path, "r") as file:
        header = next(rows := csv.reader(file), [])
        return header in headers and all(fits(row, header) for row in rows)
    return False


def labels_in(path: Path) -> dict[str, list[str]]:
    """Each path cell of a CSV of predictions with its label cell. An absent file has none."""
    return {row[0]: row[1:2] for row in _rows(path)}


def check_unedited(output: Path) -> None:
    """Refuse predictions that have changed since `Unfinished.finish` noted their digest."""
    receipt = _receipt(output)
    if (
        receipt.exists()
        and _digest(output) not in receipt.read_text().split()
        and any(_rows(output))
    ):
        raise ShotlabError(
            f"{output} has been edited since shotlab wrote it, and a new run would erase the "
            "edits.\nGive another --output, or move that file away."
        )


class Unfinished:
    """The rows so far, in a file beside the output whose name stands for the `command`.

    Each row ends with the digest of its image, since a name may come to mean another image.
    """

    def __init__(self, output: Path, command: object, columns: list[str]) -> None:
        key = hashlib.sha256(ascii(command).encode()).hexdigest()[:8]
        self.path = output.with_name(f"{output.stem}.unfinished-{key}.csv")
        self.output, self.columns = output, columns
        self.done, self.digests = Counter[str](), dict[str, str]()

    @contextmanager
    def writing(self, images: Iterable[Path]) -> Iterator[Callable[[list[Any]], None]]:
        """Yield a function that adds a row. Rows of images other than `images` are dropped."""
        # A row that a kill cut short lacks its digest, or has only the start of it.
        kept = [row for row in _rows(self.path) if len(row) == len(self.columns) + 1]
        listed = {row[0] for row in kept}
        now = {cell: _digest(image) for image in images if (cell := as_cell(image)) in listed}
        kept = [row for row in kept if row[-1] and now.get(row[0]) == row[-1]]
        write_csv(self.path, [[*self.columns, "digest"], *kept])
        self.done.update(row[0] for row in kept)
        if kept:
            log.warning("Going on after the %d row(s) in %s.", len(kept), self.path)
        try:
            with _text(self.path, "a") as file:
                yield lambda row: send_row(file, [*row, self.digests[as_cell(row[0])]])
        except KeyboardInterrupt:
            log.warning("The finished rows are in %s. The same command goes on.", self.path)
            raise

    def waiting(self, images: Iterable[Path]) -> Iterator[Path]:
        """Those that have no row yet. Each one's digest is taken before it is labelled."""
        for image in images:
            if self.done[cell := as_cell(image)]:
                self.done[cell] -= 1
            else:
                self.digests[cell] = _digest(image)
                yield image

    def finish(self) -> None:
        """Replace the output with the rows, unless that would lose what cannot be made again."""
        output, receipt = self.output, _receipt(self.output)
        earlier, new = labels_in(output), labels_in(self.path)
        if earlier and not new:
            self.path.unlink()
            raise ShotlabError(
                f"No image could be read, so {output} stays as it was. Check the paths."
            )
        if not receipt.exists() and any(new.get(path) != label for path, label in earlier.items()):
            raise ShotlabError(
                f"{output} has labels that this run does not give, and may have been edited, so it "
                "stays as it was.\nMove it away, and the same command will write the new labels, "
                f"which are in {self.path}."
            )
        if lost := earlier.keys() & self.digests.keys() - new.keys():
            log.warning(
                "%d image(s) that had a label cannot be read now. The earlier labels are in %s.",
                *(len(lost), back_up(output)),
            )
        # The earlier digest stays valid, in case of a kill before the output is replaced.
        with atomic(output) as scratch:
            write_csv(scratch, chain([self.columns], (row[:-1] for row in _rows(self.path))))
            write_text(receipt, f"{_digest(scratch)}\n{_digest(output)}\n")
        self.path.unlink()


def _rows(path: Path) -> Iterator[list[str]]:
    if path.is_file():
        with _text(path, "r") as file:
            yield from islice(filter(None, csv.reader(file)), 1, None)


def _receipt(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f".{target.name}.sha256")


def _digest(path: Path) -> str:
    """Empty for what is no readable file."""
    with suppress(OSError):
        return file_digest(path) if path.is_file() else ""
    return ""


def _text(path: Path, mode: str) -> TextIO:
    """A file name that is not UTF-8 keeps its bytes."""
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")  # type: ignore[return-value]
