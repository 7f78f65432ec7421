"""No command loses what a user made: corrected labels, finished rows, a class or a backup."""

import os
import shutil
from pathlib import Path

import pytest
from photos import class_folders, photo, shotlab

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.layered.memory import Memory
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.errors import ShotlabError

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def labelled(saved, tmp_path, monkeypatch):
    """A function that runs `predict --output labels.csv`, as it has once been run on new/."""
    monkeypatch.chdir(tmp_path)
    class_folders(Path("new"), numbers=range(10, 12))

    def predict(*words):
        return shotlab("predict", "--model", saved, "--output", "labels.csv", *words)

    assert predict("new").exit_code == 0
    return predict


def text(name="labels.csv"):
    return Path(name).read_text()


def count(model):
    return len(Classifier.load(model)._fitted().memory.features)


@pytest.mark.parametrize(
    "queries", ["typo", "typo.png", "empty", "notes.txt", "new/red typo", "new/red empty"]
)
def test_a_mistyped_query_leaves_the_earlier_rows(labelled, queries):
    before = text()
    Path("empty").mkdir()
    Path("notes.txt").write_text("No image.")
    assert "Check the path" in str(labelled(*queries.split()).exception)
    assert (text(), [*Path().glob("*.csv")]) == (before, [Path("labels.csv")])


def test_an_absent_query_that_costs_no_row_is_only_unreadable(labelled):
    before = text()
    assert (labelled("new", "absent.png").exit_code, text()) == (3, before)


def test_the_label_of_an_image_that_has_become_unreadable_is_kept_in_a_backup(labelled):
    before = text()
    Path("new/red/10.png").write_bytes(b"")
    assert labelled("new").exit_code == 3
    assert (text().count("\n"), text("labels.before.csv")) == (6, before)


@pytest.mark.parametrize("edit", [(",red,", ",blue,"), (",red,", ",a new class,"), ("10.p", "9.p")])
@pytest.mark.parametrize("noted", [True, False])
def test_a_rerun_erases_no_edit(labelled, edit, noted):
    """Nothing is noted of a file that was copied."""
    if not noted:
        Path(".labels.csv.sha256").unlink()
    Path("labels.csv").write_text(edited := text().replace(*edit, 1))
    assert "edited" in str(labelled("new").exception)
    assert text() == edited
    Path("labels.csv").rename("mine.csv")
    assert labelled("new").exit_code == 0


def test_unedited_predictions_are_replaced(labelled):
    Path(".labels.csv.sha256").unlink()
    assert labelled("new", "support").exit_code == 0
    assert labelled("new/red", "--unknown-below", 1).exit_code == 0
    assert text().count(",unknown,") == text().count("\n") - 1 == 2


def test_an_edit_during_the_run_is_kept_and_so_are_the_runs_rows(labelled, monkeypatch):
    edited = text().replace(",red,", ",blue,")
    during(monkeypatch, LayeredNetwork, "forward", lambda: Path("labels.csv").write_text(edited))
    assert "edited" in str(labelled("new").exception)
    assert text() == edited
    assert text(next(Path().glob("*.unfinished-*"))).count(",red,") == 2


@pytest.mark.parametrize("swap", [os.rename, os.symlink])
def test_a_resumed_run_labels_other_images_of_the_same_names_anew(labelled, monkeypatch, swap):
    for label, name in enumerate(["apples", "pears"]):
        Path(name).mkdir()
        for number in range(9):
            photo(label, number).save(f"{name}/{number}.bmp")
            os.utime(f"{name}/{number}.bmp", (0, 0))
    swap("apples", "batch")
    with monkeypatch.context() as patch:
        during(patch, LayeredNetwork, "forward", interrupt, skipped=1)
        assert labelled("batch").exit_code
    assert text(next(Path().glob("*.unfinished-*"))).count(",red,") == 8
    os.rename("batch", "done")
    swap("pears", "batch")
    assert labelled("batch").exit_code == 0
    assert text().count(",green,") == text().count("\n") - 1 == 9


def interrupt():
    raise KeyboardInterrupt


def during(monkeypatch, owner, name, action, skipped=0):
    """Calls `action` once, ahead of a call of that method."""
    plain, calls = getattr(owner, name), []

    def patched(*arguments):
        calls.append(name)
        if len(calls) == skipped + 1:
            action()
        return plain(*arguments)

    monkeypatch.setattr(owner, name, patched)


def test_a_second_run_on_one_output_is_refused_and_the_first_is_whole(labelled, monkeypatch):
    before, second = text(), []
    during(monkeypatch, LayeredNetwork, "forward", lambda: second.append(labelled("support")))
    assert (labelled("new").exit_code, text()) == (0, before)
    assert "Another run is writing" in str(second[0].exception)


def one_more(folder, name, label):
    (folder / name).mkdir()
    for number in range(2):
        photo(label, number).save(folder / name / f"{number}.png")
    return folder / name


def test_of_two_extensions_at_once_one_is_refused_and_can_follow(saved, tmp_path, monkeypatch):
    yellow, cyan, second = one_more(tmp_path, "yellow", 3), one_more(tmp_path, "cyan", 4), []
    (link := tmp_path / "link").symlink_to(saved)
    original = saved.read_bytes()
    during(monkeypatch, Memory, "of", lambda: second.append(shotlab("fit", cyan, "--extend", link)))
    assert shotlab("fit", yellow, "--extend", saved).exit_code == 0
    assert "Another run is writing" in str(second[0].exception)
    between = saved.read_bytes()
    assert shotlab("fit", cyan, "--extend", saved, "--output", saved).exit_code == 0
    assert {"yellow", "cyan"} < set(Classifier.load(saved).classes_)
    backups = {path.name: path.read_bytes() for path in tmp_path.glob("*before*")}
    assert backups == {"parts.before.safetensors": between, "parts.before-1.safetensors": original}


def test_in_python_a_save_does_not_undo_one_that_came_after_the_load(saved):
    first, second = Classifier.load(saved), Classifier.load(saved)
    first.extend([photo(3, 0)], ["yellow"]).save(saved)
    first.save(saved)
    with pytest.raises(ShotlabError, match="has changed since"):
        second.extend([photo(4, 0)], ["cyan"]).save(saved)
    assert "yellow" in Classifier.load(saved).classes_


def test_repeating_an_extension_changes_no_file(saved, tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    yellow = one_more(tmp_path, "yellow", 3)
    assert shotlab("fit", yellow, "--extend", saved).exit_code == 0
    before = files()
    assert "has all these images" in shotlab("fit", yellow, "--extend", saved).stdout
    assert (files(), count(saved)) == (before, 14)


def test_only_the_new_images_of_a_grown_set_are_added_and_join_their_groups(saved, support):
    shutil.rmtree(saved.with_suffix(".report"))
    images = [(support / "red" / "0.png").read_bytes(), photo(0, 8), photo(0, 9)]
    classifier = Classifier.load(saved).extend(images, ["red"] * 3, ["part", "part", "other"])
    groups = classifier._fit.data.groups
    assert (len(groups), len(set(groups))) == (14, 13)
    assert groups[12] == groups[8]


def test_a_folder_joins_the_one_class_only_under_its_name(tiny, tmp_path):
    good = class_folders(tmp_path / "first", ["good"]) / "good"
    Classifier(tiny).fit(good).save(model := tmp_path / "good.safetensors")
    (more := tmp_path / "more").mkdir()
    defects = one_more(more, "defects", 1)
    assert "not named after" in str(shotlab("fit", defects, "--extend", model).exception)
    with pytest.raises(ShotlabError, match="not named after"):
        Classifier.load(model).extend(defects)
    assert count(model) == 4
    assert set(Classifier.load(model).extend(more).predict(image_files(defects))) <= {
        "defects",
        "unknown",
    }
    joined = Classifier.load(model).extend(defects.rename(more / "good"))
    assert (joined.classes_.tolist(), len(joined._fit.data.labels)) == (["good"], 6)


def test_a_damaged_classifier_gives_no_answer(saved, support):
    content = bytearray(saved.read_bytes())
    content[-20_000:-10_000] = bytes(10_000)
    saved.write_bytes(content)
    for words in (["predict", support, "--model"], ["export"], ["fit", support, "--extend"]):
        assert "is damaged" in str(shotlab(*words, saved).exception)
