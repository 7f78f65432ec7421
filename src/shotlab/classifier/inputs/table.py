"""A CSV of path, label and group, as people type it and spreadsheets save it."""

import csv
import io
import logging
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from shotlab.errors import ShotlabError

log = logging.getLogger(__name__)

COLUMNS = ("path", "label", "group")


class Row(NamedTuple):
    path: Path
    label: str
    group: str


def read_table(file: Path) -> Iterator[Row]:
    """Every cell is text. Paths start at the file's folder. A repeated row counts once."""
    seen: dict[Path, tuple[int, Row]] = {}
    for line, cells in _records(file):
        for column in COLUMNS[:2]:
            if not cells.get(column):
                raise ShotlabError(
                    f"{file}, line {line}: the {column} is empty. Fill it in, or delete the row."
                )
        path = _found(file.parent, cells["path"])
        if path is None:
            raise ShotlabError(
                f'{file}, line {line}: there is no file "{cells["path"]}".\n'
                f"Give a full path, or one that starts at {file.parent.resolve()}."
            )
        row = Row(path, tidy(cells["label"]), tidy(cells.get("group", "")))
        first, earlier = seen.setdefault(path.resolve(), (line, row))
        if first == line:
            yield row
        elif earlier[1:] != row[1:]:
            raise ShotlabError(
                f"{file}, lines {first} and {line}: {path} has two labels or groups. Keep one."
            )


def tidy(name: str) -> str:
    """One spelling for names that look the same."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _records(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which may follow a title. The header shows the separator."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ShotlabError(
            f'{file} is not UTF-8 text. Give a folder of classes, or a table saved as "CSV UTF-8".'
        ) from None
    for separator in ",;\t|":
        rows = _rows(file, text, separator)
        for _, cells in rows:
            header = [cell.lower() for cell in cells]
            if {"path", "label"} <= set(header):
                return _under(file, header, rows)
    raise ShotlabError(f"{file} has no header. Start it with `path,label` or `path,label,group`.")


def _rows(file: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ShotlabError(f"{file}, line {reader.line_num} is not CSV: {error}.") from None


def _under(
    file: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [column for column in COLUMNS if header.count(column) > 1]:
        raise ShotlabError(f'{file} has two columns named "{twice[0]}". Rename one.')
    if "group" not in header and (
        others := [name for name in header if name not in ("", *COLUMNS)]
    ):
        log.warning(
            '%s has no column named "group", so its images count as unrelated. Not used: %s.',
            *(file, ", ".join(others)),
        )
    for line, cells in rows:
        if any(cells[len(header) :]) or any("\n" in cell for cell in _ours(header, cells).values()):
            raise ShotlabError(
                f"{file}, line {line}: the cells do not match the header. Put quotes round a "
                "cell that holds the separator, and close every quote."
            )
        if [cell.lower() for cell in cells] != header:  # Joined tables repeat their header.
            yield line, _ours(header, cells)


def _ours(header: list[str], cells: list[str]) -> dict[str, str]:
    return {name: cell for name, cell in zip(header, cells, strict=False) if name in COLUMNS}


def _found(folder: Path, written: str) -> Path | None:
    """Windows writes backslashes, and macOS takes accents apart in file names."""
    slashed = written.replace("\\", "/")
    forms = [written, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)]
    return next((path for form in forms if os.path.isfile(path := folder / form)), None)
