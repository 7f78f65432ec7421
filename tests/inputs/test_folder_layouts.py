"""Folders whose top folders are not the classes, or whose files are not all photos."""

import numpy as np
import pytest
from photos import class_folders, photo, shotlab
from PIL import Image

from shotlab import benchmark
from shotlab.classifier import Classifier
from shotlab.errors import ShotlabError
from shotlab.inputs.given import given_examples
from shotlab.pipeline.own_data.images import examples_at
from shotlab.pipeline.own_data.splits import as_given


def write(root, *paths):
    """A photo at each path, a mask where it starts with !, and text after an =."""
    for number, given in enumerate(paths):
        name, _, text = given.lstrip("!").partition("=")
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if text:
            path.write_text(text)
        elif given[0] == "!":
            Image.fromarray(np.pad(np.full((16, 16), 255, np.uint8), 16)).save(path)
        else:
            photo(0, number).save(path)
    return root


def found(root, **options):
    examples = given_examples(root, **options)
    paths = (path.relative_to(root).as_posix() for path in examples.sources)
    return dict(zip(paths, examples.classes[examples.labels].tolist(), strict=True))


@pytest.mark.parametrize(
    "splits",
    [
        ("train", "valid", "test"),
        ("Training", "Validation", "Testing"),
        ("TRAIN", "TEST"),
        ("train", "val"),
        ("training_set", "test_set"),
        ("trainImages", "holdout"),
        ("train2017", "dev"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("data/train/images", "data/test/images"),
    ],
)
def test_fit_reads_the_training_split_evaluate_the_last_and_the_lab_all(tmp_path, splits):
    write(tmp_path, *(f"{split}/{name}/0.png" for split in splits for name in ("apple", "train")))
    for held_out, split in ((False, splits[0]), (True, splits[-1])):
        expected = {f"{split}/{name}/0.png": name for name in ("apple", "train")}
        assert found(tmp_path, held_out=held_out) == expected
    assert np.bincount(examples_at(tmp_path).labels).tolist() == [len(splits)] * 2


def test_the_commands_and_benchmark_each_take_their_split(tmp_path, tiny):
    root, model = tmp_path / "root", tmp_path / "model"
    class_folders(root / "train", ["apple", "bus"], range(3))
    class_folders(root / "test", ["bus", "apple"], range(3, 6))  # So that all answers are wrong.
    (fitted := Classifier(tiny).fit(root)).save(model)
    assert (fitted.score(root / "train"), fitted.score(root)) == (1, 0)
    assert "Balanced accuracy: 0.0%" in shotlab("evaluate", "--model", model, root).stdout
    shape = {"way": 2, "queries": 2, "size": 8, "split": "test"}
    assert benchmark(root, **shape).fingerprint == benchmark(root / "test", **shape).fingerprint
    with pytest.raises(ShotlabError, match="the splits test and train, and no val split"):
        benchmark(root)


def test_a_lone_training_split_is_never_read_as_held_out(tmp_path):
    write(tmp_path, "train/a/0.png", "train/b/0.png")
    assert found(tmp_path) == {"train/a/0.png": "a", "train/b/0.png": "b"}
    with pytest.raises(ShotlabError, match="no test or val split"):
        given_examples(tmp_path, held_out=True)
    with pytest.raises(ShotlabError, match="no test split"):
        benchmark(tmp_path, split="test")


def test_splits_within_each_class_are_kept_apart(tmp_path):
    write(tmp_path, *(f"{name}/{split}/0.png" for name in "ab" for split in ("train", "test")))
    assert found(tmp_path) == {"a/train/0.png": "a", "b/train/0.png": "b"}
    assert found(tmp_path, held_out=True) == {"a/test/0.png": "a", "b/test/0.png": "b"}


def test_mvtec_gives_good_parts_to_fit_and_defects_to_evaluate(tmp_path):
    write(tmp_path, "train/good/000.png", "test/good/000.png", "test/cut/000.png", "license.txt=x")
    write(tmp_path, "!ground_truth/cut/000_mask.png")
    assert found(tmp_path) == {"train/good/000.png": "good"}
    held_out = {"test/cut/000.png": "cut", "test/good/000.png": "good"}
    assert found(tmp_path, held_out=True) == held_out


@pytest.mark.parametrize(
    "names",
    [
        ("bus", "train"),
        ("invalid", "valid"),
        ("freight_train", "test_tube"),
        ("apple", "bus", "car", "test", "train"),
        ("mask", "no_mask"),
        ("box", "label"),
    ],
)
def test_classes_that_only_sound_like_splits_or_masks_stay_classes(tmp_path, names):
    expected = {f"{name}/{stem}.png": name for name in names for stem in ("0", "0_mask")}
    assert found(write(tmp_path, *expected)) == expected


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/7.png", "{}/7_mask.png"),
        ("{}/part (7).png", "{}/part (7)_mask_1.png"),
        ("{}/Part7.jpg", "{}/Part7_label.bmp"),
        ("{}/img_7.jpg", "{}/mask_7.jpg"),
        ("{}/Imgs/7.jpg", "{}/Imgs/7.png"),
        ("{}/images/7.png", "{}/masks/7.png"),
        ("{}/7.png", "ground_truth/{}/7_GT.png"),
        ("{}/7.png", "masks/{}.png"),
        ("images/{}/7.png", "masks/{}/7.png"),
    ],
)
def test_masks_are_not_taken_for_photos(tmp_path, image, mask):
    expected = {image.format(name): name for name in ("cut", "dent")}
    write(tmp_path, *expected, *(f"!{mask.format(name)}" for name in ("cut", "dent")))
    assert found(tmp_path) == expected


def test_unlabelled_images_are_no_class(tmp_path):
    expected = {"cat/0.png": "cat", "dog/0.png": "dog"}
    assert found(write(tmp_path, *expected, "Unlabeled/0.png")) == expected


def test_drawings_are_not_taken_for_masks(tmp_path):
    expected = {"cat/0.png": "cat", "cat/0.bmp": "cat", "mask/0.png": "mask"}
    assert found(write(tmp_path, *(f"!{path}" for path in expected))) == expected


def test_a_roboflow_export_has_its_classes_and_a_group_for_each_photos_copies(tmp_path):
    names = ["a_jpg.rf.0f.jpg", "a_jpg.rf.1e.jpg", "b_jpg.rf.2d.jpg", "c_jpg.rf.3c.jpg"]
    marks = ["1, 0, 0", "1, 0, 0", "0, 0, 1", "0, 1, 0"]
    table = "filename, Apple, Unlabeled, label\n" + "\n".join(map("{}, {}".format, names, marks))
    for split in ("train", "valid"):
        write(tmp_path / split, *names, f"_classes.csv={table}")
    expected = dict(zip(names, ["Apple", "Apple", "label"], strict=False))
    assert found(tmp_path / "train") == found(tmp_path / "valid") == expected
    assert found(tmp_path) == {f"train/{name}": label for name, label in expected.items()}
    first, second, third = given_examples(tmp_path).groups
    assert first == second != third


@pytest.mark.parametrize("folder", ["train", "train_images", "images"])
def test_a_kaggle_folder_is_read_by_its_table(tmp_path, folder):
    write(tmp_path, f"{folder}/1.jpg", f"{folder}/2.jpg", "train.csv=id,label\n1,cat\n2,dog")
    write(tmp_path, "sample_submission.csv=id,label\n1,cat\n2,cat", "test.csv=id\n1\n2")
    if folder != "images":
        write(tmp_path / folder.replace("train", "test"), "1.jpg", "2.jpg")
    assert found(tmp_path) == {f"{folder}/1.jpg": "cat", f"{folder}/2.jpg": "dog"}


def test_predictions_and_logs_beside_one_class_change_nothing(tmp_path):
    answers = "labels.csv=path,label,confidence\n0.png,a,1\n1.png,b,1"
    root = write(tmp_path / "good", "0.png", "1.png", answers, "heat.csv=time,degrees\n0,21")
    assert found(root) == {"0.png": "good", "1.png": "good"}


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/cat.0.jpg", "test1/0.jpg"], "train have no classes"),
        (["images/0.jpg", "!masks/0.png"], "images have no classes"),
        (["train/images/0.jpg", "train/labels/0.txt=0", "val/images/0.jpg"], "have no classes"),
        (["0.jpg", "1.jpg", "old/0.jpg"], "2 images beside"),
        (["val/a/0.jpg", "test/a/0.jpg"], "no train split"),
        (["test/a/0.jpg", "test/b/0.jpg"], "no train split"),
        (["nut/train/good/0.jpg", "pin/train/good/0.jpg"], "data sets and not classes"),
        (["train/a/0.jpg", "train/b/0.jpg", "new/0.jpg"], "could be a class, or a split"),
        (["pets/cat/0.jpg", "pets/dog/0.jpg"], "pets has several"),
        (["fold1/a/0.jpg", "fold2/a/0.jpg"], "parts of a data set"),
        (["0.jpg", "_annotations.coco.json={}"], "coco.json, which shotlab does not read"),
        (["0.jpg", "notes.csv=file,width\n0.jpg,48"], "which column has the labels"),
        (["0.jpg", "labels.csv=id,label\n0,a", "labels 2.csv=id,label\n0,b"], "several tables"),
        (["mon/0.jpg", "mon/1.jpg", "tue/2.jpg", "a.csv=id,label\n0,x\n1,y\n2,x"], "other classes"),
    ],
)
def test_a_layout_that_gives_no_classes_is_refused_with_its_cause(tmp_path, paths, message):
    with pytest.raises(ShotlabError, match=message):
        given_examples(write(tmp_path, *paths))


def test_the_lab_keeps_given_splits_that_have_different_classes(tmp_path):
    write(tmp_path, *(f"{'train' if n < 9 else 'test'}/{n:02}/0.png" for n in range(12)))
    splits = as_given(examples_at(tmp_path), 0)
    assert (len(splits.train), len(splits.val), splits.test) == (7, 2, ["09", "10", "11"])
    write(tmp_path, "test/00/1.png")
    assert as_given(examples_at(tmp_path), 0) is None
