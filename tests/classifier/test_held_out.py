"""Copies of a photo flatter neither `evaluate` nor the estimate of an extended classifier."""

import shutil

import pytest
from photos import class_folders, photo, shotlab
from PIL import Image

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.evaluation import Evaluation
from shotlab.errors import ShotlabError
from shotlab.inputs.given import given_examples

POSES = [Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_90, Image.Transpose.TRANSVERSE]


def evaluation(model, folder):
    classifier = Classifier.load(model)
    examples = given_examples(folder)
    return Evaluation(classifier._labelling(), classifier._thresholds(), examples, None)


def posed(folder, target):
    """A copy of each of the folder's images, flipped or turned."""
    for number, path in enumerate(list(image_files(folder))):
        (target / path.parent.name).mkdir(parents=True, exist_ok=True)
        copy = Image.open(path).transpose(POSES[number % len(POSES)])
        copy.save(target / path.parent.name / f"posed {path.name}")
    return target


@pytest.mark.parametrize(
    ("method", "shipped"), [("layers", False), ("layers", True), ("linear", False)]
)
def test_evaluate_leaves_out_copies_of_the_fitted_images(tiny, support, tmp_path, method, shipped):
    Classifier(tiny, method=method).fit(support).save(model := tmp_path / "m")
    if shipped:
        shutil.rmtree(tmp_path / "m.report")
    photo(0, 0).save(posed(support, new := tmp_path / "new") / "red" / "0.jpg", quality=95)
    with pytest.raises(ShotlabError, match="All 13 images are copies"):
        evaluation(model, new)
    photo(1, 9).save(new / "green" / "unseen.png")
    photo(1, 0).save(new / "red" / "relabelled.png")
    found = evaluation(model, new)
    assert found.names == ["green/unseen.png", "red/relabelled.png"]
    assert found.accuracy().mean == 50
    assert found.notes[-1].startswith("Left out 13 image(s)")
    assert len(found.notes) == 1 + shipped


def test_a_linear_classifier_takes_no_thumbnails_but_its_own(tiny, support, saved):
    Classifier(tiny, method="linear").fit(support).save(model := saved.with_name("m"))
    shutil.copytree(saved.with_suffix(".report"), model.with_suffix(".report"), dirs_exist_ok=True)
    (note,) = evaluation(model, support).notes
    assert "still count" in note


def test_copies_among_the_held_out_images_do_not_narrow_the_interval(saved, tmp_path):
    new = class_folders(tmp_path / "new", numbers=range(10, 14))
    alone = evaluation(saved, new).accuracy()
    assert evaluation(saved, posed(new, new)).accuracy() == pytest.approx(alone)


def test_posed_copies_join_their_photos_when_a_shipped_classifier_is_extended(
    saved, support, tmp_path
):
    shutil.rmtree(saved.with_suffix(".report"))
    photo(0, 9).save(posed(support, more := tmp_path / "more") / "red" / "unseen.png")
    groups = Classifier.load(saved).extend(more)._fit.data.groups
    assert groups[12:24].tolist() == groups[:12].tolist()
    assert len(set(groups)) == 13


@pytest.mark.parametrize("name", ["images", "train"])
def test_defects_are_not_taken_for_good_parts_because_both_folders_have_one_name(
    tiny, tmp_path, name
):
    class_folders(tmp_path, [f"ok/{name}", f"ng/{name}"])
    good, defects, model = tmp_path / "ok" / name, tmp_path / "ng" / name, tmp_path / "m"
    Classifier(tiny).fit(good).save(model)
    for words in (["fit", "--extend"], ["evaluate", "--model"]):
        assert "does not tell the class" in str(shotlab(*words, model, defects).exception)
    (table := defects / "labels.csv").write_text("path,label\n0.png,defect\n1.png,defect\n")
    assert set(Classifier.load(model).extend(table).classes_) == {"defect", name}
