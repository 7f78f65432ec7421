"""Folders and tables of labelled images, as people keep them."""

import os
import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from photos import SIDE, class_folders, photo

from shotlab.classifier import image_files
from shotlab.errors import ShotlabError
from shotlab.inputs import examples
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import read

TABLE = """path,label,group
007/0.png,007,a
007/1.png,007,a
NA/0.png,NA,
NA/1.png,NA,
café crème/0.png,café crème,01
café crème/1.png,café crème,1
"""


def content(found):
    pixels = [read(source, SIDE).tobytes() for source in found.sources]
    return sorted(zip(found.classes[found.labels].tolist(), pixels, strict=True))


def test_names_and_extensions_change_nothing(support):
    clean = content(Examples.at(support))
    names = ["IMG 1.PNG", "фото 写真 صورة.jpg", "no extension", "scan.dat"]
    for folder in support.iterdir():
        for path, name in zip(sorted(folder.iterdir()), names, strict=True):
            path.rename(folder / name)
    assert content(Examples.at(support)) == clean


def test_hidden_files_litter_and_notes_are_passed_over(support):
    clean = content(Examples.at(support))
    for folder in (support, support / "red"):
        for name in (".hidden", "__MACOSX", "@eaDir", "parts.report"):
            (folder / name).mkdir()
            photo(0, 9).save(folder / name / "0.png")
        for name in (".DS_Store", "._0.png", "Thumbs.db", "desktop.ini", "notes.txt", "README"):
            (folder / name).write_text("BMW parts, taken on Monday")
    assert content(Examples.at(support)) == clean
    assert len(list(image_files(support))) == len(clean)


def test_deeper_folders_belong_to_their_class_and_a_loose_image_is_named(support, caplog):
    clean = content(Examples.at(support))
    (support / "red" / "monday").mkdir()
    (support / "red" / "0.png").rename(support / "red" / "monday" / "0.png")
    photo(0, 9).save(support / "stray.png")
    assert content(Examples.at(support)) == clean
    assert "stray.png" in caplog.text


def test_every_unreadable_image_is_named(support):
    for name in ("red/0.png", "blue/1.png"):
        (support / name).write_text("<html>")
    with pytest.raises(ShotlabError, match=r"(?s)blue/1\.png.*red/0\.png"):
        Examples.at(support)


def test_an_empty_class_is_named(support):
    (support / "wren").mkdir()
    (support / "wren" / "notes.txt").touch()
    with pytest.raises(ShotlabError, match='Class "wren" has no image'):
        Examples.at(support)


def test_a_single_class_is_named(tmp_path):
    with pytest.raises(ShotlabError, match='one class, "wren"'):
        Examples.at(class_folders(tmp_path, ["wren"]))


def test_a_support_past_the_limits_is_refused_before_any_image_is_read(support):
    with pytest.raises(ShotlabError, match="limit is 10,000"):
        Examples.of(iter(lambda: "absent.png", None), [0, 1])
    with pytest.raises(ShotlabError, match="limit is 500"):
        Examples.of(["absent.png"] * 501, range(501))
    with pytest.raises(ShotlabError, match="limit is 11"):
        Examples.at(support, examples.Limits(11, 500))


@pytest.fixture
def table(tmp_path):
    class_folders(tmp_path, ["007", "NA", "café crème"], range(2))

    def written(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return Examples.at(tmp_path / "labels.csv")

    return written


def lines(change):
    return "".join(change(line) + "\n" for line in TABLE.splitlines())


SAVED_AS = {
    "clean": TABLE,
    "BOM and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "quoted": lines(lambda line: '"' + line.replace(",", '", "') + '"'),
    "title and gaps": "Parts, March\n,,\n" + TABLE.replace("\n", "\n,,\n\n"),
    "padded capitals": TABLE.replace("path,label,group", "Path,LABEL,Group").replace(",", " ,\xa0"),
    "other columns": lines(lambda line: ",".join(["note", *line.split(",")[::-1], "", ""])),
    "backslashes": TABLE.replace("/", "\\"),
    "decomposed": unicodedata.normalize("NFD", TABLE),
    "twice": TABLE * 2,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_spreadsheets_save_it_gives_what_the_folders_give(table, tmp_path, form):
    found, folders = table(SAVED_AS[form]), Examples.at(tmp_path)
    assert found.classes.tolist() == folders.classes.tolist() == ["007", "NA", "café crème"]
    assert content(found) == content(folders)
    assert pd.factorize(found.groups)[0].tolist() == [0, 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.partition("\n")[2], "no header"),
        ("path,label\n", "holds no class"),
        (TABLE.replace("group", "label"), 'two columns named "label"'),
        (TABLE + "gone.png,NA,\n", 'line 8: there is no file "gone.png"'),
        (TABLE.replace("NA/1.png,NA", "NA/1.png,"), "line 5: the label is empty"),
        (TABLE + "./NA/0.png,007,\n", "lines 4 and 8"),
        (TABLE.replace(",NA,", ",dent, deep,b"), "line 4: the cells do not match"),
        (TABLE.replace(",007,a", ',"007,a', 1), "close every quote"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(table, text, message):
    with pytest.raises(ShotlabError, match=message):
        table(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_in_another_encoding_is_refused_with_the_way_to_save_it(table, encoding):
    with pytest.raises(ShotlabError, match="CSV UTF-8"):
        table(TABLE, encoding)


def test_labels_that_differ_only_in_case_get_a_warning(table, caplog):
    assert len(table(TABLE.replace("NA/1.png,NA", "NA/1.png,Na")).classes) == 4
    assert '"NA" and "Na"' in caplog.text


def test_a_misnamed_group_column_gets_a_warning(table, caplog):
    table(TABLE.replace("group", "part"))
    assert "Not used: part" in caplog.text


def test_a_folder_that_may_not_be_read_is_named(support, monkeypatch):
    def scandir(path, plain=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return plain(path)

    (support / "red" / "locked").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(ShotlabError, match="locked cannot be opened"):
        Examples.at(support)


def test_labels_and_groups_from_python_keep_their_values():
    images = torch.rand(4, 3, 8, 8)
    found = Examples.of(images, torch.tensor([10, 9, 10, 9]), [np.nan, None, 3, 3])
    assert found.classes[found.labels].tolist() == [10, 9, 10, 9]
    assert pd.factorize(found.groups)[0].tolist() == [0, 1, 2, 2]
    for labels in ([0, 1], [0, 1, None, 1], [0, "0", 1, 1], torch.eye(4)):
        with pytest.raises(ShotlabError, match="label"):
            Examples.of(images, labels)
