"""No file gets two labels, and no class two names, without a word."""

import unicodedata

import pytest
from photos import class_folders, photo

from shotlab.classifier import image_files
from shotlab.datasets.dataset import read_class_folders
from shotlab.errors import ShotlabError
from shotlab.inputs.examples import Examples
from shotlab.inputs.files import files_under


def labelled(found):
    return list(zip(found.sources, found.classes[found.labels].tolist(), strict=True))


def table(folder, rows):
    lines = ["path,label", *(f'"{path}","{label}"' for path, label in rows)]
    (folder / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
    return Examples.at(folder / "labels.csv")


@pytest.mark.parametrize("target", ["..", "../..", "."])
def test_a_link_to_a_folder_above_adds_nothing_and_is_named(support, caplog, target):
    clean = labelled(Examples.at(support))
    (support / "red" / "up").symlink_to(target)
    assert labelled(Examples.at(support)) == clean
    assert str(support / "red" / "up") in caplog.text
    assert len(list(image_files(support / "red"))) == 4


def test_a_linked_class_is_read_without_its_link_back_to_the_others(support, tmp_path):
    clean = labelled(Examples.at(support))
    (support / "red").symlink_to((support / "red").rename(tmp_path / "elsewhere"))
    (tmp_path / "elsewhere" / "all").symlink_to(support)
    assert labelled(Examples.at(support)) == clean


@pytest.mark.parametrize(
    ("link", "target"),
    [("symlink_to", "blue"), ("symlink_to", "blue/0.png"), ("hardlink_to", "blue/0.png")],
)
def test_a_file_in_two_classes_is_refused_with_both_its_paths(support, link, target):
    getattr(support / "red" / "more.png", link)(support / target)
    with pytest.raises(ShotlabError, match=r'blue/0\.png.*red/more\.png.*"blue" and "red"'):
        Examples.at(support)


def test_a_table_or_a_list_cannot_give_a_file_two_labels_either(support):
    (support / "twin.png").hardlink_to(first := support / "red" / "0.png")
    with pytest.raises(ShotlabError, match="one file with two labels"):
        table(support, [("red/0.png", "a"), ("twin.png", "b")])
    with pytest.raises(ShotlabError, match="one file with two labels"):
        Examples.of([first, first], [0, 1])
    assert Examples.of([first, first, photo(1, 0)], [0, 0, 1]).labels.tolist() == [0, 0, 1]


def test_a_local_copy_of_a_data_set_warns_of_a_file_in_two_classes(support, caplog):
    (support / "red" / "more.png").symlink_to(support / "blue" / "0.png")
    read_class_folders(list(files_under(support)), ["red", "blue"], 8)
    assert "one file with two labels" in caplog.text


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("dent", "dent.", True),
        ("dent", "ｄｅｎｔ", True),
        ("dent", "Ｄｅｎｔ．", True),
        ("傷", "傷。", True),
        ("St. John", "St John", True),
        ("dent", "de\u200bnt", True),
        ("deep dent", "deep_dent", True),
        ("dent", "dent,", True),
        ("1.5", "15", False),
        ("-1", "1", False),
        ("C", "C#", False),
        ("A+", "A-", False),
    ],
)
def test_labels_that_look_alike_get_a_warning_and_stay_apart(support, caplog, one, other, near):
    rows = [("red/0.png", one), ("red/1.png", other)]
    assert len(table(support, rows).classes) == 2
    Examples.of([photo(0, 0), photo(0, 1)], [one, other])
    assert caplog.text.count("stay apart") == 2 * near


@pytest.mark.parametrize("written", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "stored", ["caf\xe9/cre\u0300me.png", "cafe\u0301/cr\xe8me.png", "caf\xe9/\xe9te\u0301.png"]
)
def test_a_path_is_found_however_each_of_its_accents_is_stored(tmp_path, stored, written):
    class_folders(tmp_path, ["other", "caf\xe9"], [0])
    (tmp_path / stored).parent.mkdir(exist_ok=True)
    photo(0, 1).save(tmp_path / stored)
    found = table(tmp_path, [(unicodedata.normalize(written, stored), "a"), ("other/0.png", "b")])
    assert found.sources[0].samefile(tmp_path / stored)
