"""`fit`, `predict` and `export`, from the command line and from Python."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from markdown_it import MarkdownIt
from photos import COLOURS, class_folders, photo, rows, shotlab, timm_model
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.fitting import measurement
from shotlab.errors import ShotlabError
from shotlab.models.pretrained.hub import TransformersEncoder

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def few_folds(monkeypatch):
    monkeypatch.setattr(measurement, "OUTER_FOLDS", 3)


@pytest.fixture
def queries(tmp_path):
    return class_folders(tmp_path / "new photos", numbers=range(10, 14))


def fit(images, tiny):
    done = shotlab("fit", images, "--model", tiny, "--output", images.parent / "out.safetensors")
    assert done.exit_code == 0, done.exception
    return images.parent / "out.report"


@pytest.mark.usefixtures("blank_figures")
def test_predict_labels_a_folder_and_a_fitted_classifier_does_the_same(tiny, support, queries):
    direct = shotlab("predict", "--support", support, "--model", tiny, queries)
    assert direct.stdout.startswith("path,label,confidence\n")
    assert [row["label"] for row in rows(direct)] == [
        path.parent.name for path in image_files(queries)
    ]
    model, table = fit(support, tiny).with_suffix(".safetensors"), support.parent / "labels.csv"
    for _ in range(2):
        assert shotlab("predict", "--model", model, "--output", table, queries).exit_code == 0
        assert table.read_text() == direct.stdout


def test_an_unreadable_query_is_named_and_the_others_are_labelled(saved, queries, caplog):
    (queries / "green" / "10.png").write_bytes(b"")
    done = shotlab("predict", "--model", saved, queries, "absent.jpg")
    assert (done.exit_code, len(rows(done))) == (3, 11)
    assert all(row["label"] == Path(row["path"]).parent.name for row in rows(done))
    assert "green/10.png" in caplog.text
    assert "absent.jpg" in caplog.text


def test_a_support_image_that_breaks_after_its_header_is_named(tiny, support):
    path = support / "green" / "1.png"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ShotlabError, match=r"green/1\.png"):
        Classifier(tiny).fit(support)


def test_a_file_name_that_is_not_utf8_keeps_its_bytes(saved, queries):
    (queries / "red" / "10.png").rename(queries / os.fsdecode(b"caf\xe9.png"))
    assert b"caf\xe9.png,red," in shotlab("predict", "--model", saved, queries).stdout_bytes


def test_doubtful_and_unfamiliar_images_go_to_unknown(tiny, tmp_path):
    support = class_folders(tmp_path / "support", numbers=range(20))
    Classifier(tiny).fit(support).save(tmp_path / "parts")
    images = [tmp_path / "typical.png", tmp_path / "stranger.png"]
    for path, colour in zip(images, [COLOURS[0], "white"], strict=True):
        Image.new("RGB", (40, 40), colour).save(path)

    def answers(*option):
        found = rows(shotlab("predict", "--model", tmp_path / "parts", *option, *images))
        return [(row["label"], row.get("reason")) for row in found]

    assert "unknown" not in dict(answers())
    assert answers("--unknown-below", 0.5) == [("red", ""), ("unknown", "unfamiliar")]
    assert answers("--unknown-below", 1)[0] == ("unknown", "doubtful")


def test_a_class_named_unknown_cannot_be_confused_with_that_answer(tiny, tmp_path):
    with pytest.raises(ShotlabError, match='named "unknown"'):
        Classifier(tiny, unknown_below=0.5).fit(class_folders(tmp_path, ["unknown", "b"]))


@pytest.mark.filterwarnings("error:Glyph")
def test_class_names_stay_text_in_csv_markdown_and_figures(tiny, tmp_path):
    names = ["=1+1", "007", r"$\bad$ | <b>*a*", "[x](y); @z", "傷"]
    support = class_folders(tmp_path / "support", names)
    photo(2, 9).save(support / "傷" / "`misplaced`.png")
    report = fit(support, tiny)
    tokens = MarkdownIt().enable("table").parse((report / "README.md").read_text())
    plain = {t.children[0].content for t in tokens if t.children and len(t.children) == 1}
    assert {*names, "傷/`misplaced`.png"} <= plain
    assert (report / "errors.png").exists()
    assert ",'=1+1," in (report / "images.csv").read_text()
    done = shotlab("predict", "--model", report.with_suffix(".safetensors"), support)
    assert {row["label"] for row in rows(done)} == {"'=1+1", *names[1:]}


@pytest.mark.usefixtures("blank_figures")
def test_a_class_with_one_image_is_fitted_and_marked_as_not_measured(tiny, support, caplog):
    (support / "yellow").mkdir()
    photo(3, 0).save(support / "yellow" / "0.png")
    report = fit(support, tiny)
    page = (report / "README.md").read_text()
    assert "second group: yellow." in caplog.text
    assert "| yellow | 1 | 1 | not measured |" in page
    assert "| red | 4 | 4 | 100 | 40 to 100 |" in page
    assert Classifier.load(report.with_suffix(".safetensors")).predict(photo(3, 1)) == ["yellow"]


@pytest.mark.usefixtures("blank_figures")
def test_one_image_a_class_is_fitted_without_an_estimate(tiny, support, caplog):
    report = fit(support, tiny)
    assert (report / "confusion.png").exists()
    for path in support.glob("*/[1-9].png"):
        path.unlink()
    assert "accuracy: not measured" in (fit(support, tiny) / "README.md").read_text()
    assert "not calibrated" in caplog.text
    assert not (report / "confusion.png").exists()


def test_copies_change_neither_the_estimate_nor_its_interval(tiny, support):
    before = Classifier(tiny).fit(support).measure()
    for path in list(image_files(support)):
        Image.open(path).save(path.with_suffix(".jpg"), quality=95)
    assert Classifier(tiny).fit(support).measure() == pytest.approx(before)
    assert Classifier(tiny, find_duplicates=False).fit(support).measure().low > before.low


@pytest.mark.usefixtures("blank_figures")
def test_a_tables_groups_reach_the_folds_and_widen_the_interval(tiny, support):
    lines = [f"{p},{p.parent.name},{p.parent.name}{int(p.stem) // 2}" for p in image_files(support)]
    (table := support.parent / "labels.csv").write_text("\n".join(["path,label,group", *lines]))
    assert "| red | 4 | 2 | 100 | 16 to 100 |" in (fit(table, tiny) / "README.md").read_text()


@pytest.mark.usefixtures("blank_figures")
def test_a_report_replaces_only_an_earlier_report(tiny, support, tmp_path):
    (tmp_path / "README.md").write_text("# Mine")
    with pytest.raises(ShotlabError, match="would overwrite"):
        Classifier(tiny).fit(support).measure(tmp_path)
    assert (tmp_path / "README.md").read_text() == "# Mine"


def test_an_empty_folder_of_queries_is_an_error_only_if_it_is_alone(saved, queries, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    assert len(rows(shotlab("predict", "--model", saved, empty, queries))) == 12
    assert "no image in" in str(shotlab("predict", "--model", saved, empty).exception)


@pytest.mark.usefixtures("blank_figures")
def test_each_model_embeds_each_image_once_and_is_a_candidate(tiny, support, tmp_path, monkeypatch):
    seen, forward = [], TransformersEncoder.forward

    def counting(self, images):
        seen.extend(image for image in images if image.dtype == torch.uint8)
        return forward(self, images)

    monkeypatch.setattr(TransformersEncoder, "forward", counting)
    models = [tiny, timm_model(tmp_path / "other")]
    for count, method in ((12, "layers"), (24, "linear")):
        Classifier(models, method=method, resolution=32).fit(support).measure(tmp_path)
        assert len(seen) == count
    assert (tmp_path / "README.md").read_text().count("| other at 32 px |") == 4


def test_paths_pil_images_and_tensors_give_the_same_probabilities(tiny, support, queries):
    def forms(folder):
        paths = list(image_files(folder))
        images = [Image.open(path) for path in paths]
        tensors = torch.tensor(np.stack(images)).permute(0, 3, 1, 2)
        return [path.parent.name for path in paths], [paths, images, tensors, tensors / 255]

    (labels, supports), (truth, new) = forms(support), forms(queries)
    first = Classifier(tiny).fit(support)
    assert first.score(new[0], truth) == 1
    for images, others in zip(supports, new, strict=True):
        found = clone(first).fit(images, labels).predict_proba(others)
        np.testing.assert_allclose(found, first.predict_proba(new[0]), atol=1e-6)
    with pytest.raises(NotFittedError):
        clone(first).predict(new[0])


def test_no_command_overwrites_a_file_of_another_kind(tiny, support, saved, queries):
    image = queries / "red" / "10.png"
    before = image.read_bytes(), saved.read_bytes()
    for words in (
        ["fit", support, "--model", tiny, "--output", image],
        ["fit", support, "--model", tiny, "--output", queries],
        ["predict", "--model", saved, queries, "--output", image],
        ["predict", "--model", saved, queries, "--output", image / "a.csv"],
        ["export", saved, "--output", saved],
    ):
        assert "another --output" in str(shotlab(*words).exception)
    assert (image.read_bytes(), saved.read_bytes()) == before


def test_options_that_do_not_go_together_are_refused(support, saved, queries):
    cut = shutil.copy(saved, saved.with_name("cut"))
    os.truncate(cut, 2000)
    for words, message in (
        ([], "--support"),
        (["--model", cut], "no whole fitted classifier"),
        (["--model", saved, "--support", support], "without --support"),
        (["--model", saved, "--resolution", 64], "resolution of 32"),
    ):
        assert message in str(shotlab("predict", *words, queries).exception)


@pytest.mark.slow
def test_onnx_runtime_gives_the_same_answers_from_images_of_any_size(tiny, support, tmp_path):
    Classifier(tiny, method="linear").fit(support).save(saved := tmp_path / "parts.safetensors")
    assert shotlab("export", saved, "--output", tmp_path / "parts.onnx").exit_code == 0
    session = onnxruntime.InferenceSession((tmp_path / "parts.onnx").read_bytes())
    classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
    classifier = Classifier.load(saved)
    for count, size in ((1, (32, 32)), (5, (20, 25)), (3, (300, 200))):
        images = np.stack([photo(label, 7, size) for label in range(count)])
        labels, probabilities, familiar = session.run(None, {"images": images})
        classifier.unknown_below = None
        assert classes[labels].tolist() == classifier.predict(images).tolist()
        np.testing.assert_allclose(probabilities, classifier.predict_proba(images), atol=1e-3)
        classifier.unknown_below = 0
        assert familiar.tolist() == (classifier.predict(images) != "unknown").tolist()


def test_a_classifier_stored_in_version_1_gives_the_answers_that_it_gave():
    expected = json.loads((STORED / "classifier-1.json").read_text())
    classifier = Classifier.load(STORED / "classifier-1.safetensors")
    found = classifier.predict_proba([photo(label, 7) for label in range(5)])
    assert classifier.classes_.tolist() == expected["classes"]
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-3)
