"""Which images of a folder have which class, in the layouts that data sets come in."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.inputs import names
from shotlab.inputs.files import image_files, is_content, is_image, without_masks
from shotlab.inputs.table import Row, read_table

log = logging.getLogger(__name__)

LAYOUTS = "Give a folder with a folder for each class, or a CSV with the columns `path,label`."
LABEL_TABLE = re.compile(r".*(label|annotation|classes|truth).*|metadata|train|val|test", re.I)
UNREAD_LABELS = re.compile(r".*(label|annotation|classes).*\.(json|xml|xlsx?|ods)|.*\.jsonl", re.I)
NUMBERED_PART = re.compile(r"(fold|split|batch|set|images?)[ _-]?\d+", re.I)
UNLABELLED = re.compile("unlabell?ed", re.I)
# Beside more folders than this, one that is named "train" is taken for a class like them.
FEW_OTHERS = 2
# How many files a photo may come with: itself, and its masks.
FILES_A_PHOTO = 3


def folder_rows(root: Path, wanted: Sequence[str], most: int) -> list[Row]:
    """The images below `root`, with their classes. Walking stops once there are far over `most`.

    Of a folder of splits, the first of the `wanted` ones is read, or all if none is wanted. The
    labels are empty if `root` has images, and nothing that gives them classes.
    """
    rows = _rows(root, wanted, most)
    if deeper := [row.path.parent for row in rows if not row.label and row.path.parent != root]:
        raise ShotlabError(
            f"The images in {deeper[0]} have no classes: they are in no class's folder, and no "
            f"table lists them.\n{LAYOUTS} If they are all of one class, give that folder itself."
        )
    return rows


def chosen_splits(source: Path, present: Collection[str], wanted: Sequence[str]) -> Collection[str]:
    """The first of the `wanted` splits that is `present`. All, if the user has already chosen."""
    named = source.is_file() or {*present} <= {"", names.split_named(source.resolve().name)}
    if not wanted or (len(present) < 2 and (named or {*present} <= {*wanted})):
        return present
    if not (found := [split for split in wanted if split in present][:1]):
        raise ShotlabError(
            f"{source} has the splits {' and '.join(sorted(filter(None, present)))}, and no "
            f"{' or '.join(wanted)} split.\nGive the folder or table of one of them, or in "
            "`benchmark` name it as `split`."
        )
    log.warning("%s is divided into splits, so only its %s split is read.", source, *found)
    return found


def _rows(root: Path, wanted: Sequence[str], most: int) -> list[Row]:
    folders, files = _entries(root)
    for folder in [folder for folder in folders if UNLABELLED.fullmatch(folder.name)]:
        log.warning("Left out %s, which is no class.", folder)
        folders.remove(folder)
    inner = [folder for folder in folders if not names.names_masks(folder.name)] or folders
    if splits := _splits(root, folders):
        chosen = chosen_splits(root, set(splits.values()), wanted)
        rows = [
            row._replace(split=split)
            for folder, split in splits.items()
            if split in chosen
            for row in _rows(folder, wanted, most)
        ]
    elif len(inner) == 1 and _only_wraps(inner[0]) and not any(map(is_image, files)):
        rows = _rows(inner[0], wanted, most)
    else:
        rows = _class_rows(root, folders, files, most)
        if len(rows) <= FILES_A_PHOTO * most:
            rows = _with_inner_splits(root, rows)
    tables, unlabelled = _tables(files, rows), [row for row in rows if not row.label]
    if not unlabelled:
        _check_tables_agree(root, tables, rows)
    elif tables:
        return _listed(root, tables, wanted)
    elif unread := [file for file in files if UNREAD_LABELS.fullmatch(file.name)]:
        raise ShotlabError(
            f"The labels seem to be in {unread[0]}, which shotlab does not read.\n{LAYOUTS} If the "
            "images are all of one class, move that file away."
        )
    elif len(unlabelled) < len(rows) and unlabelled[0].path.parent == root:
        raise ShotlabError(
            f"{root} has {len(unlabelled)} images beside its one folder of them, {rows[0].label}.\n"
            f"{LAYOUTS} If they are all of one class, put them all in one folder."
        )
    return rows


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files in it."""
    entries = [entry for entry in sorted(folder.iterdir()) if is_content(entry.name)]
    return [x for x in entries if x.is_dir()], [x for x in entries if not x.is_dir()]


def _only_wraps(folder: Path) -> bool:
    """Whether it is a folder such as images/, or the second in cats_dogs/cats_dogs/."""
    if folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve()):
        return False
    repeated = folder.name == folder.parent.resolve().name and bool(_entries(folder)[0])
    return repeated or names.names_container(folder.name)


def _splits(root: Path, folders: list[Path]) -> dict[Path, str]:
    """The split that each folder is, if they plainly are splits and not classes."""
    found = _named_splits(folders)
    others = [folder for folder in folders if folder not in found]
    below = {folder: {x.name for x in _entries(folder)[0]} for folder in found}
    if not found or "invalid" in (folder.name.lower() for folder in others):
        return {}
    if len(set(found.values())) > 1:
        if len(others) > FEW_OTHERS and not any(below.values()):
            return {}
    elif others := [folder for folder in others if not names.names_masks(folder.name)]:
        first, classes = next(iter(below.items()))
        beside = {x.name for folder in others[:FEW_OTHERS] for x in _entries(folder)[0]}
        if len(others) <= FEW_OTHERS and len(classes) > 1 and beside <= classes:
            raise ShotlabError(
                f"{first} could be a class, or a split with classes of its own.\nIf it is a split, "
                "give that folder itself. If it is a class, list the images in a CSV."
            )
        return {}
    if others:
        log.warning("Left out of %s, as no split: %s.", root, ", ".join(x.name for x in others))
    return found


def _named_splits(folders: list[Path]) -> dict[Path, str]:
    """Folders such as "Training", and sets such as "seg_train" and "seg_test". Not "test_tube"."""
    alike: dict[tuple[str, ...], dict[Path, str]] = defaultdict(dict)
    for folder in folders:
        if split := names.split_named(folder.name):
            alike[()][folder] = split
        elif (split := names.split_within(folder.name)) and not _is_split_of_masks(folder.name):
            rest = [word for word in names.words(folder.name) if not names.split_named(word)]
            alike[*rest,][folder] = split
    sets = [found for rest, found in alike.items() if not rest or len({*found.values()}) > 1]
    return sets[0] if sets and () not in alike else alike[()]


def _is_split_of_masks(name: str) -> bool:
    return names.names_masks(names.words(name)[-1])


def _class_rows(root: Path, folders: list[Path], files: list[Path], most: int) -> list[Row]:
    """Each image has its top folder's class. Where most lie beside the folders, none has one."""
    walk = chain(filter(is_image, files), *map(image_files, folders))
    found = list(islice(walk, FILES_A_PHOTO * most + 1))
    whole = len(found) <= FILES_A_PHOTO * most
    photos = without_masks(found) if whole else found
    if masks := sorted({*found} - {*photos}):
        log.warning("Left out %d mask(s) of other images, such as %s.", len(masks), masks[0])
    loose = [path for path in photos if path.parent == root]
    inside = [path for path in photos if path.parent != root]
    rows = [Row(path, names.tidy(path.relative_to(root).parts[0])) for path in inside]
    classes = Counter(row.label for row in rows)
    if not whole or (len(classes) < 2 and len(loose) > len(rows)):
        return rows + [Row(path, "") for path in loose]
    filled = {path.relative_to(root).parts[0] for path in found}
    if empty := [folder for folder in folders if folder.name not in filled]:
        raise ShotlabError(f'Class "{empty[0].name}" has no image. Add some, or remove {empty[0]}.')
    parents = {path.parent for path in inside}
    if len(classes) == 1 and (common := Path(os.path.commonpath(parents))) not in parents:
        raise ShotlabError(
            f"{root} has one folder, and would be one class, but {common} has several.\nIf those "
            "are the classes, give that folder. If they are one class, list the images in a CSV."
        )
    if all(map(NUMBERED_PART.fullmatch, classes)) and rows and parents.isdisjoint(folders):
        raise ShotlabError(
            f"The folders of {root}, such as {folders[0].name}, are parts of a data set and not "
            "classes.\nGive one of them, or list the images in a CSV."
        )
    if loose:
        log.warning("Left out %d image(s) in no class's folder, such as %s.", len(loose), loose[0])
    return rows


def _with_inner_splits(root: Path, rows: list[Row]) -> list[Row]:
    """With their splits, if every class has its own, as in apple/train/ and apple/test/."""
    below = [row.path.relative_to(root).parts[1:-1] for row in rows]
    split = [
        row._replace(split=names.split_named(folders[0])) if folders else row
        for row, folders in zip(rows, below, strict=True)
    ]
    if {row.label for row in split if row.split} != {row.label for row in rows}:
        return rows
    if not all(row.split for row in split) or any(len(folders) > 1 for folders in below):
        raise ShotlabError(
            f"The folders of {root}, such as {rows[0].label}, have splits of their own, and seem "
            "to be data sets and not classes.\nGive one of them, or list the images in a CSV."
        )
    return split


def _tables(files: list[Path], rows: list[Row]) -> list[Path]:
    """The tables that seem to label these images, by their own name or by what they list."""

    def labels_them(table: Path) -> bool:
        with table.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1 << 20)
        header = set(names.words(text.partition("\n")[0]))
        if "confidence" in header or "submission" in table.stem.lower():  # These are answers.
            return False
        return bool(
            LABEL_TABLE.fullmatch(table.stem)
            or header & {"label", "class"}
            or any(row.path.name in text for row in rows[:: 1 + len(rows) // 100])
        )

    splits = {row.split for row in rows}
    return [
        file
        for file in files
        if file.suffix.lower() in (".csv", ".tsv") and labels_them(file)
        if "" in splits or names.split_within(file.stem) in {"", *splits}
    ]


def _listed(root: Path, tables: list[Path], wanted: Sequence[str]) -> list[Row]:
    """The rows of the one table, or of the wanted one among a table for each split."""
    by_split = {names.split_within(table.stem): table for table in tables}
    if len(tables) > 1 and ("" in by_split or len(by_split) < len(tables)):
        raise ShotlabError(
            f"{root} has several tables: {', '.join(table.name for table in tables)}.\n"
            "Give the one with the labels in place of the folder."
        )
    rows = []
    for split in chosen_splits(root, by_split, wanted):
        log.warning("The images and labels are those that %s lists.", by_split[split])
        rows += [row._replace(split=row.split or split) for row in read_table(by_split[split])]
    return rows


def _check_tables_agree(root: Path, tables: list[Path], rows: list[Row]) -> None:
    """Refuse folders such as monday/ and tuesday/, beside a table that has the real classes."""
    folder_of = {row.path: row.label for row in rows}
    for table in tables:
        pairs = set()
        with suppress(ShotlabError):
            listed = read_table(table, quiet=True)
            pairs = {(folder_of[row.path], row.label) for row in listed if row.path in folder_of}
        folders, labels = ({pair[side] for pair in pairs} for side in (0, 1))
        if folders.isdisjoint(labels) and len(pairs) > min(len(folders), len(labels)):
            raise ShotlabError(
                f"{table} gives the images other classes than the folders of {root} do.\nGive that "
                "table in place of the folder. If the folders are the classes, move it away."
            )
