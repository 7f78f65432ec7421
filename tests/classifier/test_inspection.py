"""Good parts alone, small defects, `evaluate`, and what the reports say."""

import csv
import re
import shutil

import numpy as np
import pytest
from photos import class_folders, photo, rows, shotlab
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.fitting.measurement import Accuracy
from shotlab.classifier.report import advice
from shotlab.classifier.report.gallery import held_out
from shotlab.errors import ShotlabError


def spotted(label, number):
    """One patch of the sixteen, in the second row and the third column, has another colour."""
    (image := photo(label, number)).paste((0, 0, 255), (24, 10, 36, 20))
    return image


@pytest.fixture
def parts(tmp_path):
    """12 good parts and 6 with a spot, none of which was fitted."""
    folder = class_folders(tmp_path / "parts", ["fine"], range(100, 112))
    (folder / "spot").mkdir()
    for number in range(6):
        spotted(0, 200 + number).save(folder / "spot" / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def good_parts(tiny, tmp_path_factory):
    folder = class_folders(tmp_path_factory.mktemp("parts"), ["good"], range(24))
    Classifier(tiny).fit(folder / "good").save(folder / "good.safetensors")
    return folder


@pytest.fixture
def one_class(good_parts, tmp_path):
    return shutil.copytree(good_parts, tmp_path, dirs_exist_ok=True) / "good.safetensors"


def table(report):
    return list(csv.DictReader((report / "images.csv").read_text().splitlines()))


def test_good_parts_alone_reject_a_small_defect_and_predict_adds_novelty(one_class, parts):
    done = shotlab("predict", "--model", one_class, parts)
    assert done.stdout.startswith("path,label,confidence,novelty\n")
    fine, spots = rows(done)[:12], rows(done)[12:]
    assert {row["label"] for row in spots} == {"unknown"}
    assert sum(row["label"] == "good" for row in fine) >= 10
    assert min(float(row["novelty"]) for row in spots) > max(float(row["novelty"]) for row in fine)


@pytest.mark.slow
def test_the_rate_of_false_rejects_is_stored_and_can_be_replaced(tiny, tmp_path):
    good = class_folders(tmp_path / "one", ["good"], range(60))
    model, new = tmp_path / "m.safetensors", [photo(0, number) for number in range(100, 300)]
    done = shotlab("fit", good, "--model", tiny, "--false-rejects", 0.3, "--output", model)
    assert "up to a novelty of" in done.stdout
    assert "reject about 30%" in (tmp_path / "m.report" / "README.md").read_text()
    for given, rate in ((None, 0.3), (0.05, 0.05)):
        labels = Classifier.load(model, false_rejects=given).predict(new)
        error = (rate * (1 - rate) * (1 / 60 + 1 / 200)) ** 0.5
        assert (labels == "unknown").mean() == pytest.approx(rate, abs=3 * error)
    with pytest.raises(ShotlabError, match="for 5%"):
        Classifier.load(model, false_rejects=5)


def test_one_class_needs_three_images_and_the_default_method(tiny):
    images = [photo(0, number) for number in range(3)]
    for count in (1, 2):
        with pytest.raises(ShotlabError, match="at least 3"):
            Classifier(tiny).fit(images[:count], ["good"] * count)
    with pytest.raises(ShotlabError, match="one class"):
        Classifier(tiny, method="linear").fit(images, ["good"] * 3)
    assert Classifier(tiny).fit(images, ["good"] * 3).measure() is None


def test_among_several_classes_a_small_new_defect_is_unfamiliar(tiny, tmp_path):
    support = class_folders(tmp_path, ["red", "green"], range(20))
    spots = [spotted(0, number) for number in range(50, 60)]
    found = Classifier(tiny, false_rejects=0.05).fit(support).classify(spots)
    assert {(one.label, one.best_class, one.reason) for one in found} == {
        ("unknown", "red", "unfamiliar")
    }


def test_the_heat_map_is_hottest_on_the_defect_and_cooler_on_a_good_part(one_class):
    network = Classifier.load(one_class)._network
    spot, fine = (
        network.explain(np.array(image.resize((32, 32))), None, np.full(24, True)).heat
        for image in (spotted(0, 70), photo(0, 70))
    )
    assert spot[1, 2] == spot.max() == 1
    assert fine.max() < 1


@pytest.mark.slow
def test_explain_writes_a_picture_for_each_image_and_never_among_the_images(one_class, parts):
    (parts / "fine" / "100.png").rename(parts / "fine" / "0.png")
    words = ["predict", "--model", one_class, parts / "fine" / "0.png", parts / "spot" / "0.png"]
    assert shotlab(*words, "--explain", parts.parent / "heat").stdout == shotlab(*words).stdout
    assert [Image.open(path).format for path in (parts.parent / "heat").iterdir()] == ["PNG"] * 2
    refused = shotlab("predict", "--model", one_class, parts, "--explain", parts / "heat")
    assert "another --explain" in str(refused.exception)


@pytest.mark.slow
def test_evaluate_counts_what_predict_answers_at_each_threshold(one_class, parts):
    (parts / "fine" / "100.png").rename(parts / "spot" / "unseen.png")
    done = shotlab("evaluate", "--model", one_class, parts, "--good", "fine")
    for rate in (0.05, 0.3):
        found = rows(shotlab("predict", "--model", one_class, "--false-rejects", rate, parts))
        passed = np.array([row["label"] == "good" for row in found])
        shares = f"{100 * passed[11:].mean():.1f} .* {100 - 100 * passed[:11].mean():.1f} "
        assert re.search(rf"--false-rejects {rate} .* {shares}", done.stdout)
    auroc = roc_auc_score(np.arange(18) >= 11, [float(row["novelty"]) for row in found])
    assert f"defects: {auroc:.3f}" in done.stdout
    assert "Defects passed: 14.3%" in done.stdout
    report = one_class.with_name("good.evaluation.report")
    assert re.search(r"\| 1 \| .*unseen.png \| spot \| fine \|", (report / "README.md").read_text())
    assert {"confusion", "errors", "inspection"} == {path.stem for path in report.glob("*.png")}


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize("method", ["layers", "linear"])
def test_evaluate_gives_the_balanced_accuracy_and_the_confusion(
    tiny, support, tmp_path, method, caplog
):
    Classifier(tiny, method=method).fit(support).save(model := tmp_path / "m")
    new = class_folders(tmp_path / "new", ["red", "green", "blue", "other"], range(10, 13))
    (new / "red" / "10.png").rename(new / "blue" / "red.png")
    done = shotlab("evaluate", "--model", model, new, "--good", "red", "--output", tmp_path / "r")
    known = [row for row in table(tmp_path / "r") if row["label"] != "other"]
    share = balanced_accuracy_score(
        *zip(*((r["label"], r["predicted"]) for r in known), strict=True)
    )
    assert share == pytest.approx(11 / 12)
    assert "Balanced accuracy: 91.7% (95% interval" in done.stdout
    assert re.search(r"\nblue +3 +0 +1\n", done.stdout)
    assert "no class other, so the accuracy leaves its images out" in caplog.text
    assert "copies" not in caplog.text
    assert "as --good: blue" in str(
        shotlab("evaluate", "--model", model, new, "--good", "x").exception
    )


@pytest.mark.usefixtures("blank_figures")
def test_a_report_on_classes_that_do_not_differ_says_so_and_blames_no_label(tiny, tmp_path):
    images, labels = [photo(0, number) for number in range(12)], ["a", "b", "c"] * 4
    classifier = Classifier(tiny).fit([*images, images[0]], [*labels, "b"])
    classifier.measure(tmp_path)
    page = (tmp_path / "README.md").read_text()
    assert "includes chance, which is 33.3%" in page
    assert "- Add images of other parts" in page
    assert "| 1 | image 0 | a |\n| 1 | image 12 | b |" in page
    assert "mislabelled" not in page
    assert re.search(r"\| layer 1, \w+ \| \d+\.\d \|", page)
    assert {"confusion", "coverage", "errors", "weights"} == {
        p.stem for p in tmp_path.glob("*.png")
    }


def test_the_thresholds_lie_among_the_confidences():
    confidence = np.linspace(0.2, 0.4, 101)
    shares = [(confidence >= least).mean() for least in advice.least_confidences(confidence)]
    assert shares == pytest.approx([1, 0.9, 0.75, 0.5, 0.25, 0.1], abs=0.06)
    assert not advice.near_chance(Accuracy(60, 34, 80), 3)


def test_an_error_is_shown_beside_the_nearest_examples_that_are_not_its_copies(tiny, support):
    for name in ("copy", "twin"):
        photo(0, 9).save(support / "blue" / f"{name}.png")
    fit = Classifier(tiny).fit(support)._fit
    case = held_out(fit, fit.roster.names.index("blue/copy.png"), answer=2)
    assert [re.search(r"(\w+)/\d.png", name)[1] for name in case.nearest] == ["red", "blue"]
    assert [panel.square is not None for panel in case.panels] == [True] * 4
    for path in image_files(support / "red"):
        photo(1, 9).save(path)
    assert held_out(fit, 4, answer=2).panels[2].square is None


def test_more_good_parts_join_the_one_class_and_a_second_class_leaves_rejection_on(
    one_class, parts, tmp_path
):
    classifier = Classifier.load(one_class).extend((parts / "fine").rename(parts / "good"))
    assert classifier.classes_.tolist() == ["good"]
    other = [photo(1, number) for number in range(6)]
    Classifier.load(one_class).extend(other, ["other"] * 6).save(one_class)
    assert set(Classifier.load(one_class).predict(image_files(parts / "spot"))) == {"unknown"}


@pytest.mark.usefixtures("blank_figures")
def test_good_parts_under_another_name_are_not_taken_for_defects(one_class, parts, caplog):
    assert "as --good" in str(shotlab("evaluate", "--model", one_class, parts).exception)
    done = shotlab("evaluate", "--model", one_class, parts / "spot", "--good", "good")
    assert done.stdout.startswith("Defects passed: 0.0%")
    caplog.clear()
    assert Classifier.load(one_class).score(parts) == 0
    assert "no class fine, spot" in caplog.text
