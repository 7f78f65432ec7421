"""Tables of images and labels, as people type them and as spreadsheets and tools save them."""

import csv
import io
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from shotlab.errors import ShotlabError
from shotlab.inputs.files import IMAGE_SUFFIXES, files_under, without_masks
from shotlab.inputs.names import NO_VALUE, names_masks, split_named, split_within, tidy, words

log = logging.getLogger(__name__)

# Columns' names, in lower case and with their words run together. Earlier patterns win.
FILE = ("path", "(image|img|photo|file)path", "(image|img|photo|file)(file)?(name|s)?")
ID = ("(image|img|photo|file)id", "id(code)?", "name")
LABEL = (
    "label",
    "(label|class|category|target|choice)(name|s)?",
    "(label|class|category)(id|index)",
    "species|breed|diagnosis|dx|disease|defect(type)?|variety|grade|level|kind|tags?|type",
)
GROUP = ("group", "group(id|name|s)")
SPLIT = "split|(data|sub)?set|partition|phase|usage|type"
TRUTHS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
# What Label Studio puts before a file's name.
UPLOADED = re.compile(r"^/data/(upload/(\d+/)?([0-9a-f]{8}-)?|local-files/\?d=)")
MOST_TITLE_ROWS, MOST_SEARCHED = 100, 500_000


class Row(NamedTuple):
    """One labelled image. `split` is train, val or test. It and `group` may be empty."""

    path: Path
    label: str
    group: str = ""
    split: str = ""


class Sheet(NamedTuple):
    """A table's header, and the cells under it by the line on which their row starts."""

    file: Path
    separator: str
    header: list[str]
    rows: dict[int, list[str]]

    def cells(self, column: int | None) -> list[str]:
        return ["" if column is None else cells[column] for cells in self.rows.values()]

    def column(self, *patterns: str, skip: Collection[int | None] = ()) -> int | None:
        """The column whose name fits the earliest of these patterns."""
        for pattern in patterns:
            found = [n for n, name in enumerate(self.header) if _fits(name, pattern)]
            if len(found := [n for n in found if n not in skip]) > 1:
                names = " and ".join(dict.fromkeys(f'"{self.header[n]}"' for n in found))
                raise ShotlabError(f"{self.file} has two columns named {names}. Rename one.")
            if found:
                return found[0]
        return None

    def check(self, needed: Sequence[int], optional: Sequence[int | None] = ()) -> None:
        """Refuse a row with too many cells, or with a line break or a gap in these columns."""
        used = [column for column in (*needed, *optional) if column is not None]
        for line, cells in self.rows.items():
            if any(cells[len(self.header) :]) or any("\n" in cells[column] for column in used):
                raise self.error(
                    line,
                    "the cells do not match the header. Put quotes round a cell that holds the "
                    "separator, and close every quote.",
                )
            if empty := [self.header[column] for column in needed if not cells[column]]:
                raise self.error(line, f"the {empty[0]} is empty. Fill it in, or delete the row.")

    def error(self, line: int, fault: str) -> ShotlabError:
        return ShotlabError(f"{self.file}, line {line}: {fault}")


def records(file: Path, names: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells in the columns of these names."""
    sheet = _sheet(file, lambda header, _: set(names) <= set(map(str.lower, header)))
    if sheet is None:
        raise ShotlabError(f"{file} has no header. Start it with `{','.join(names)}`.")
    sheet.check(columns := [n for name in names if (n := sheet.column(name)) is not None])
    for line, cells in sheet.rows.items():
        yield line, {name: cells[column] for name, column in zip(names, columns, strict=True)}


def _image_sheet(file: Path) -> Sheet:
    """A table of images. Its header shows by its names, or else by the files' names below it."""

    def named(header: list[str], patterns: Sequence[str]) -> bool:
        return any(_fits(name, pattern) for name in header for pattern in patterns)

    sheet = _sheet(
        file,
        lambda header, _: named(header, FILE + ID) and named(header, LABEL),
        lambda header, below: any(map(_is_image_name, below)) and len(header) > 1 < len(below),
        lambda header, below: named(header, FILE + ID + LABEL) and len(header) == len(below) > 1,
        lambda header, _: named(header, FILE + ID),
    )
    if sheet is None:
        raise ShotlabError(
            f"{file} has no header that names its columns. Start it with `path,label` or "
            "`path,label,group`."
        )
    return sheet


def read_table(file: Path, *, quiet: bool = False) -> Iterator[Row]:
    """The labelled images of a table. Every cell is text, and a repeated row counts once."""
    sheet = _image_sheet(file)
    files, groups, splits = _file_column(sheet), sheet.column(*GROUP), _split_column(sheet)
    _check_quotes(sheet, find := _finder(sheet.file, sheet.cells(files)))
    columns = _label_columns(sheet, {files, groups, splits})
    sheet.check([files, *columns] if len(columns) == 1 else [files], [groups, *columns])
    unused = [x for n, x in enumerate(sheet.header) if x and n not in (files, splits, *columns)]
    if groups is None and unused and not quiet:
        log.warning(
            '%s has no column named "group", so its images count as unrelated. Not used: %s.',
            *(sheet.file, ", ".join(unused)),
        )
    seen: dict[Path, tuple[int, Row]] = {}
    others = zip(sheet.cells(groups), sheet.cells(splits), strict=True)
    for (line, cells), (group, split) in zip(sheet.rows.items(), others, strict=True):
        label, split = tidy(_label(sheet, line, columns)), split_named(split)
        if len(columns) > 1 and label == "Unlabeled":  # Roboflow's column for no class.
            continue
        path = _only(sheet, line, cells[files], find(cells[files]), label, split)
        if label in NO_VALUE and label not in path.parts:
            raise sheet.error(
                line,
                f'the label is "{label}", which stands for a missing value. Fill it in, delete the '
                "row, or give that class another name.",
            )
        row = Row(path, label, "" if group in NO_VALUE else tidy(group), split)
        first, earlier = seen.setdefault(path.resolve(), (line, row))
        if first == line:
            yield row
        elif earlier[1:] != row[1:]:
            raise ShotlabError(
                f"{sheet.file}, lines {first} and {line}: {path} has two labels, groups or "
                "splits. Keep one."
            )


def listed_files(file: Path) -> Iterator[Path]:
    """The files in a table's column of images, or on the lines of a plain list.

    A path starts at the list's folder if there is such a file, and else stays as it is written.
    """
    sheet = _sheet(file, lambda header, _: any(_fits(x, form) for x in header for form in FILE))
    lines = (line.strip(' \t"') for line in _text(file).splitlines())
    entries = cache(_entries)
    for cell in filter(None, sheet.cells(_file_column(sheet)) if sheet else lines):
        yield from _at_path(file.parent, entries, cell) or [Path(cell.replace("\\", "/"))]


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ShotlabError(
            f'{file} is not UTF-8 text. Give a table saved as "CSV UTF-8".'
        ) from None


def _sheet(file: Path, *tests: Callable[[list[str], list[str]], bool]) -> Sheet | None:
    """The rows under the first that passes a test of (a row, the next), with any separator."""
    text = _text(file)
    blank: tuple[int, list[str]] = 0, []
    for test in tests:
        for separator in ",;\t|":
            rows = _rows(file, text, separator)
            for (_, header), below in islice(pairwise(chain(rows, [blank])), MOST_TITLE_ROWS):
                if any(map(_is_image_name, header)):
                    break
                if test(header, below[1]):
                    under = {  # Joined tables repeat their header.
                        line: cells + [""] * (len(header) - len(cells))
                        for line, cells in [below, *rows]
                        if cells and cells != header
                    }
                    return Sheet(file, separator, header, under)
    return None


def _rows(file: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            cells = [cell if "\n" in cell and separator in cell else cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ShotlabError(f"{file}, line {line} is not CSV: {error}. Close every quote.") from None


def _fits(name: str, pattern: str) -> bool:
    return bool((plain := "".join(words(name))) and re.fullmatch(pattern, plain))


def _is_image_name(cell: str) -> bool:
    return os.path.splitext(cell)[1].lower() in IMAGE_SUFFIXES


def _file_column(sheet: Sheet) -> int:
    first = next(iter(sheet.rows.values()), [])[: len(sheet.header)]
    showing = [n for n, cell in enumerate(first) if _is_image_name(cell) and "://" not in cell]
    showing = [n for n in showing if not names_masks(sheet.header[n])]
    column = sheet.column(FILE[0])
    if column is None:
        column = showing[0] if len(showing) == 1 else sheet.column(*FILE, *ID)
    if column is None:
        raise _untold(sheet, "the images' files", "path")
    return column


def _split_column(sheet: Sheet) -> int | None:
    """A column such as "type" must name two splits, since "train" may be a class."""
    for column, name in enumerate(sheet.header):
        if _fits(name, SPLIT):
            splits = {cell: split_named(cell) for cell in set(sheet.cells(column))}
            if len({*splits.values()} - {""}) > (not _fits(name, "split")):
                for line, cells in sheet.rows.items():
                    if not splits[cell := cells[column]]:
                        raise sheet.error(line, f'the split is "{cell}". Give train, val or test.')
                return column
    return None


def _label_columns(sheet: Sheet, taken: set[int | None]) -> list[int]:
    """The column of labels, or the columns of 0 and 1 that each stand for a class."""
    named = sheet.column(LABEL[0])
    if named is not None and sheet.file.stem != "_classes":  # There, it is a class's name.
        return [named]
    others = [n for n, name in enumerate(sheet.header) if name and n not in taken]
    values = {n: {*map(str.lower, sheet.cells(n))} - {""} for n in others}
    binary = [n for n in others if values[n] and values[n] <= TRUTHS.keys()]
    one_hot = binary if len(binary) > 1 else []
    if (named := sheet.column(*LABEL, skip={*taken, *one_hot})) is not None:
        return [named]
    if not (one_hot or len(binary) == len(others) == 1):
        raise _untold(sheet, "the labels", "label")
    return binary


def _untold(sheet: Sheet, content: str, name: str) -> ShotlabError:
    return ShotlabError(
        f"{sheet.file} does not say which column has {content}. Its columns are: "
        f'{", ".join(filter(None, sheet.header))}.\nName that column "{name}", or add it.'
    )


def _label(sheet: Sheet, line: int, columns: list[int]) -> str:
    if len(columns) == 1:
        return sheet.rows[line][columns[0]]
    ones = [column for column in columns if TRUTHS[sheet.rows[line][column].lower()]]
    if len(ones) != 1:
        names = ", ".join(sheet.header[column] for column in ones or columns)
        raise sheet.error(
            line,
            f"there is a 1 under {'each' if ones else 'none'} of {names}, and an image has one "
            'class. Mend or delete the row, or give the classes in a column named "label".',
        )
    return sheet.header[ones[0]]


def _check_quotes(sheet: Sheet, find: Callable[[str], list[Path]]) -> None:
    """A quote that stays open takes the next rows into its cell. They show by naming images."""
    for line, cells in [(1, sheet.header), *sheet.rows.items()]:
        rows = [row for cell in cells if "\n" in cell for row in cell.split("\n")]
        parts = [x for row in rows if sheet.separator in row for x in row.split(sheet.separator)]
        if any(find(part.strip(' "')) for part in parts):
            raise sheet.error(
                line,
                "a quote opens a cell that runs on over the next rows. Delete it, or close every "
                "quote.",
            )


def _finder(table: Path, cells: list[str]) -> Callable[[str], list[Path]]:
    """A function from a cell to the files that it may name.

    If no cell is a path from the table's folder, they are names or ids of images below it.
    """
    folder, entries = table.parent, cache(_entries)

    def by_path(cell: str) -> list[Path]:
        return _at_path(folder, entries, cell) or _at_path(folder, entries, UPLOADED.sub("", cell))

    if any(map(by_path, cells)) or all(os.path.isabs(UPLOADED.sub("", cell)) for cell in cells):
        return by_path
    images = [p for p in islice(files_under(folder), MOST_SEARCHED) if _is_image_name(p.name)]
    if split := split_within(table.stem):  # train.csv speaks of train/, and not of test/.
        images = [path for path in images if _lies_in(path, folder, split)] or images
    named, padded = defaultdict(list), defaultdict(list)
    for path in images:
        named[tidy(path.name)].append(path)
        named[tidy(path.stem)].append(path)
        if path.stem.isdecimal():  # A spreadsheet drops an id's leading zeros.
            padded[str(int(path.stem))].append(path)

    def by_name(cell: str) -> list[Path]:
        *above, name = Path(tidy(UPLOADED.sub("", cell)).replace("\\", "/")).parts or [""]
        found = named.get(name) or padded.get(name, [])
        return [path for path in found if [*map(tidy, path.parts[-1 - len(above) : -1])] == above]

    return by_name


def _only(sheet: Sheet, line: int, cell: str, found: list[Path], label: str, split: str) -> Path:
    """The one file that a row means, among those that its cell may name."""
    folder = sheet.file.parent
    if not found:
        raise sheet.error(
            line,
            f'there is no file "{cell}".\n'
            f"Give a full path, or one that starts at {folder.resolve()}.",
        )
    if len(found) > 1:
        found = [path for path in found if split and _lies_in(path, folder, split)] or found
        found = [path for path in found if tidy(path.parent.name) == label] or found
        found = without_masks(found)
        found = [path for path in found if path.parent == folder] or found
    if len(found) > 1:
        raise sheet.error(
            line,
            f'"{cell}" could be {found[0]} or {found[1]}.\nWrite each file\'s folder and '
            "extension, or move the table into its images' folder.",
        )
    return found[0]


def _lies_in(path: Path, folder: Path, split: str) -> bool:
    return split in map(split_within, path.relative_to(folder).parts[:-1])


def _at_path(
    folder: Path, entries: Callable[[Path], dict[str, list[Path]]], written: str
) -> list[Path]:
    """The file, if any. Windows writes backslashes, and macOS takes a name's accents apart."""
    if os.path.isfile(folder / written):
        return [folder / written]
    paths = [folder]
    for part in Path(written.replace("\\", "/")).parts:
        name = unicodedata.normalize("NFC", part)
        paths = [path for above in paths for path in entries(above).get(name, [above / part])]
    return [*filter(os.path.isfile, paths)][:1]


def _entries(folder: Path) -> dict[str, list[Path]]:
    """What the folder holds, by composed name. Linux lets both spellings of a name exist."""
    entries: dict[str, list[Path]] = {}
    with suppress(OSError, ValueError):
        for path in sorted(folder.iterdir()):
            entries.setdefault(unicodedata.normalize("NFC", path.name), []).append(path)
    return entries
