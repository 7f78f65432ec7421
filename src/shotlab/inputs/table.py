"""A CSV of path, label and group, as people type it and spreadsheets save it."""

import csv
import io
import logging
import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shotlab.errors import ShotlabError

log = logging.getLogger(__name__)


class Row(NamedTuple):
    path: Path
    label: str
    group: str


def read_table(file: Path) -> Iterator[Row]:
    """Every cell is text. Paths start at the file's folder. A repeated row counts once."""
    seen: dict[Path, tuple[int, Row]] = {}
    entries = cache(_entries)
    for line, cells in records(file, ("path", "label"), "group"):
        path = _found(file.parent, cells["path"], entries)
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


def records(
    file: Path, needed: tuple[str, ...], optional: str = ""
) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which may follow a title. The header shows the separator."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ShotlabError(
            f"{file} is not UTF-8 text. Give {'a folder of classes, or ' * bool(optional)}a table "
            'saved as "CSV UTF-8".'
        ) from None
    for separator in ",;\t|":
        rows = _rows(file, text, separator)
        for _, cells in rows:
            header = [cell.lower() for cell in cells]
            if set(needed) <= set(header):
                return _under(file, header, rows, needed, optional)
    names = ",".join(needed)
    longer = f" or `{names},{optional}`" if optional else ""
    raise ShotlabError(f"{file} has no header. Start it with `{names}`{longer}.")


def _rows(file: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ShotlabError(f"{file}, line {reader.line_num} is not CSV: {error}.") from None


def _under(
    file: Path,
    header: list[str],
    rows: Iterator[tuple[int, list[str]]],
    needed: tuple[str, ...],
    optional: str,
) -> Iterator[tuple[int, dict[str, str]]]:
    columns = [*needed, *filter(None, [optional])]
    if twice := [column for column in columns if header.count(column) > 1]:
        raise ShotlabError(f'{file} has two columns named "{twice[0]}". Rename one.')
    others = [name for name in header if name not in ("", *columns)]
    if optional and optional not in header and others:
        log.warning(
            '%s has no column named "%s", so its images count as unrelated. Not used: %s.',
            *(file, optional, ", ".join(others)),
        )
    for line, cells in rows:
        ours = {name: cell for name, cell in zip(header, cells, strict=False) if name in columns}
        if any(cells[len(header) :]) or any("\n" in cell for cell in ours.values()):
            raise ShotlabError(
                f"{file}, line {line}: the cells do not match the header. Put quotes round a "
                "cell that holds the separator, and close every quote."
            )
        if empty := [column for column in needed if not ours.get(column)]:
            raise ShotlabError(
                f"{file}, line {line}: the {empty[0]} is empty. Fill it in, or delete the row."
            )
        if [cell.lower() for cell in cells] != header:  # Joined tables repeat their header.
            yield line, ours


def _found(
    folder: Path, written: str, entries: Callable[[Path], dict[str, list[Path]]]
) -> Path | None:
    """Windows writes backslashes, and macOS takes accents apart, in any of a path's names."""
    if os.path.isfile(folder / written):
        return folder / written
    paths = [folder]
    for part in Path(written.replace("\\", "/")).parts:
        name = unicodedata.normalize("NFC", part)
        paths = [path for above in paths for path in entries(above).get(name, [above / part])]
    return next(filter(os.path.isfile, paths), None)


def _entries(folder: Path) -> dict[str, list[Path]]:
    """What the folder holds, by composed name. Linux lets both spellings of a name exist."""
    entries: dict[str, list[Path]] = {}
    with suppress(OSError, ValueError):
        for path in sorted(folder.iterdir()):
            entries.setdefault(unicodedata.normalize("NFC", path.name), []).append(path)
    return entries
