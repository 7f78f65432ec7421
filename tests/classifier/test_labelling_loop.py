"""Choosing what to label, correcting a label, and taking an image out."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from photos import class_folders, photo, shotlab
from PIL import Image

from shotlab.classifier import Classifier, image_files, suggest_command
from shotlab.classifier.layered import choosing
from shotlab.errors import ShotlabError

pytestmark = pytest.mark.usefixtures("blank_figures")
NAMES = ["red", "green", "blue", "yellow"]


@pytest.fixture
def pile(tmp_path, monkeypatch):
    """Photos of four colours, most of them red. A name starts with its photo's class."""
    monkeypatch.chdir(tmp_path)
    Path("pile").mkdir()
    for label, count in enumerate([20, 5, 5, 5]):
        for number in range(count):
            photo(label, number).save(f"pile/{NAMES[label]}-{number}.png")
    return Path("pile")


def suggested(path="suggested.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def colour(row):
    return Path(row["path"]).name.strip("=").partition("-")[0]


def contents(classifier):
    roster = classifier._fitted().memory.roster
    return {Path(name).as_posix(): roster.label(row) for row, name in enumerate(roster.names)}


def test_the_lazy_choice_is_the_plain_greedy_one():
    kernel, weights, covered, expected = torch.rand(30, 20), torch.rand(20), torch.zeros(20), []
    for _ in range(6):
        expected.append(int((torch.maximum(kernel, covered) @ weights).argmax()))
        covered = torch.maximum(covered, kernel[expected[-1]])
    assert choosing.greedy(kernel, torch.zeros(20), weights, 6) == expected


@pytest.mark.parametrize("table", ["suggested.csv", "pile/todo.csv", "elsewhere/todo.csv"])
def test_the_first_images_have_every_class_and_fit_takes_their_table(tiny, pile, table, caplog):
    for path in list(pile.glob("blue*")):
        path.rename(pile / f"={path.name}")
    for _ in range(2):
        done = shotlab("suggest", pile, "--model", tiny, "--count", 4, "--output", table)
        assert done.exit_code == 0
    rows = suggested(table)
    assert sorted(map(colour, rows)) == sorted(NAMES)
    assert len(list(image_files(pile))) == 35
    sheet = np.array(Image.open(Path(table).with_suffix(".sheet.png")), float)
    for number, row in enumerate(rows):
        x, y = 230 * (number % 2) + 3, 254 * (number // 2) + 24
        shown = sheet[y : y + 186, x : x + 224].mean((0, 1))
        own = np.mean(Image.open(Path(table).parent / row["path"]), (0, 1))
        assert shown == pytest.approx(own, abs=2)
    filled = "".join(f"{row['path']},{colour(row)},,{row['number']}\n" for row in rows)
    Path(table).write_text(text := f"path,label,group,number\n{filled}")
    assert sorted(Classifier(tiny).fit(table).classes_) == sorted(NAMES)
    assert "Not used" not in caplog.text
    again = shotlab("suggest", pile, "--model", tiny, "--count", 4, "--output", table)
    assert "another --output" in str(again.exception)
    assert Path(table).read_text() == text


def test_with_a_classifier_it_picks_the_missing_class_and_no_fitted_image(saved, pile):
    assert shotlab("suggest", pile, "--model", saved, "--count", 99).exit_code == 0
    rows = suggested()
    assert colour(rows[0]) == "yellow"
    fitted = {f"pile/{name}-{number}.png" for name in NAMES[:3] for number in range(4)}
    assert sorted(row["path"] for row in rows) == sorted({*map(str, image_files(pile))} - fitted)


def test_an_unreadable_image_is_named_and_bad_requests_are_refused(tiny, pile, caplog, monkeypatch):
    (pile / "torn.png").write_bytes(b"")
    assert shotlab("suggest", pile, "--model", tiny, "--count", 2).exit_code == 3
    assert "torn.png" in caplog.text
    assert len(suggested()) == 2
    monkeypatch.setattr(suggest_command, "MOST_IMAGES", 30)
    for folder, count, message in ((pile, 0, "Give 1"), ("typo", 2, "no folder"), (pile, 2, "30")):
        assert message in str(shotlab("suggest", folder, "--count", count).exception)


def test_a_file_that_is_given_again_with_another_label_is_relabelled(tiny, saved, support, caplog):
    (support / "red" / "1.png").rename(support / "blue" / "moved.png")
    assert shotlab("fit", support, "--extend", saved).exit_code == 0
    assert 'Relabelled red/1.png from "red" to "blue"' in caplog.text
    ours, afresh = Classifier.load(saved), Classifier(tiny).fit(support)
    assert contents(ours) == contents(afresh)
    assert ours._fitted().mix.alpha == pytest.approx(afresh._fitted().mix.alpha, abs=1e-5)


def test_a_photo_that_comes_under_two_labels_at_once_keeps_both(tiny, support):
    shutil.copy(support / "red" / "1.png", support / "blue" / "copy.png")
    classifier = Classifier(tiny).fit(support)
    before = contents(classifier)
    assert contents(classifier.extend(support)) == before


@pytest.mark.parametrize(
    "listed",
    [
        "support/red/1.png\nsupport/blue/2.png\n",
        '\ufeff"support\\red\\1.png"\r\n\r\nblue/2.png',
        "label;path\nred;red/1.png\nblue;support/blue/2.png\n",
    ],
)
@pytest.mark.parametrize("gone", [False, True])
def test_remove_takes_out_the_listed_images_even_if_they_are_gone(
    saved, support, tmp_path, listed, gone
):
    expected = contents(Classifier.load(saved))
    del expected["red/1.png"], expected["blue/2.png"]
    (tmp_path / "list.txt").write_text(listed)
    if gone:
        shutil.rmtree(support)
    assert shotlab("fit", "--extend", saved, "--remove", tmp_path / "list.txt").exit_code == 0
    assert contents(Classifier.load(saved)) == expected
    assert len(contents(Classifier.load(tmp_path / "parts.before.safetensors"))) == 12


def test_removing_a_class_by_its_images_equals_never_having_it(tiny, saved, support, tmp_path):
    shutil.rmtree(saved.with_suffix(".report"))
    ours = Classifier.load(saved).extend(remove=(support / "green").rename(tmp_path / "moved"))
    query = [Image.blend(photo(0, 9), photo(2, 9), 0.5)]
    assert ours.classify(query)[0] == pytest.approx(
        Classifier(tiny).fit(support).classify(query)[0], abs=1e-3
    )


def test_a_removal_that_is_in_doubt_changes_nothing(saved, support, tmp_path):
    other, before = class_folders(tmp_path / "other", ["red"], [9]), saved.read_bytes()
    (other / "red" / "9.png").rename(other / "red" / "1.png")
    for listed, message in ((other, "has no image"), ("1.png", "could be"), (support, "every")):
        assert message in str(shotlab("fit", "--extend", saved, "--remove", listed).exception)
    assert saved.read_bytes() == before
    with pytest.raises(ShotlabError, match="no image entry 1"):
        Classifier.load(saved).extend(remove=[photo(0, 0), photo(0, 9)])


def test_a_new_fit_keeps_a_classifier_that_was_extended(tiny, saved, support, caplog):
    assert shotlab("fit", "--extend", saved, "--remove", support / "red" / "1.png").exit_code == 0
    assert "give again.\n  red/1.png" in caplog.text
    work = saved.read_bytes()
    for _ in range(2):
        assert shotlab("fit", support, "--model", tiny, "--output", saved).exit_code == 0
    assert saved.with_name("parts.before.safetensors").read_bytes() == work


def test_the_headline_says_when_a_class_is_not_in_it(tiny, support, tmp_path, caplog):
    for number in range(3):
        (support / "red" / f"{number}.png").unlink()
    done = shotlab("fit", support, "--model", tiny, "--output", tmp_path / "m")
    assert ", for 2 of the 3 classes\n" in done.stdout
    assert caplog.text.count("Not measured") == 1
