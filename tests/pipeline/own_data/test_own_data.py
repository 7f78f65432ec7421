"""`shotlab init --images`, and its project through to `predict`."""

import contextlib
import os
import re
import shlex
import shutil

import pytest
from helpers import blobs
from photos import rows, shotlab
from PIL import Image
from projects import dvc_stages, edit_params, plan_of, run_all, run_report

from shotlab.core.layout import Layout
from shotlab.core.params_file import read_yaml
from shotlab.data.imageset import ImageSet
from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.checks import check_episodes, load_plan
from shotlab.pipeline.plan import stages_of
from shotlab.pipeline.settings import file_states
from shotlab.report import ranking
from shotlab.report.results import Results

QUICK = {
    **dict.fromkeys(["tune.trials", "tune_controllers.trials"], 0),
    **dict.fromkeys(["search.steps", "controllers.steps", "controllers.validation_episodes"], 2),
    **dict.fromkeys(["evaluate.test_episodes", "evaluate.val_episodes", "validation.episodes"], 4),
    "search.block.width": 4,
}
AWKWARD = ["001", "no", "${x}", "a: b", "café #1", "it's", "*"]


def folders(root, classes=12, each=6):
    data = blobs(classes, each)
    names = [*AWKWARD, *(f"class {n}" for n in range(classes))]
    for row, label in enumerate(data.labels):
        (root / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(data.images[row]).save(root / names[label] / f"{row % each}.png")
    return root


def init(tmp_path, images, *options, name="lab"):
    done = shotlab("init", tmp_path / name, "--images", images, "--stem", "none", *options)
    if done.exception:
        assert not (tmp_path / name).exists()
        return str(done.exception)
    return load_plan(tmp_path / name / "params.yaml")[0].lab


@pytest.mark.parametrize(("size", "rate"), [(16, 0.1), (32, 0.1), (84, 0.1 / 9), (128, 0.1 / 25)])
def test_mamls_inner_rate_shrinks_as_its_last_layer_grows(tmp_path, monkeypatch, size, rate):
    monkeypatch.setattr("shotlab.pipeline.own_data.profile.SCRATCH_SIZE", size)
    lab = init(tmp_path, folders(tmp_path / "images"))
    assert lab.at("bsmall.classification.inner_lr") == pytest.approx(rate, rel=0.001)


@pytest.mark.slow
def test_a_folder_goes_through_the_pipeline_and_the_named_model_labels_it(tmp_path, tiny):
    images, lab = folders(tmp_path / "My Parts (2)"), tmp_path / "lab"
    shutil.copy(images / "no/0.png", images / "*/copy.png")
    (tmp_path / "splits.csv").write_text(
        "label,split\n"
        + "".join(
            f"{path.name},{['val', 'test', 'train'][n % 3]}\n"
            for n, path in enumerate(sorted(images.iterdir()))
        )
    )
    assert (
        shotlab(
            "init", lab, "--images", images, "--stem", tiny, "--splits", tmp_path / "splits.csv"
        ).exit_code
        == 0
    )
    edit_params(lab, QUICK)
    assert str(images) in dvc_stages(lab)[1][2]
    run_report(run_all(lab))
    assert ImageSet.load(lab / "artifacts/own/my_parts_2/data/test.safetensors").images.shape[
        1:
    ] == (32, 32, 3)
    page = (lab / "reports/own/README.md").read_text()
    assert set(re.findall(r"^\| \d +\| `(\w+)`", page, re.M)) == {
        "pixels",
        "frozen",
        "dag_all_ops",
        "controllers",
        "set_controllers",
    }
    assert "1 image(s) are in two splits" in page
    assert "Published" not in page
    named = re.search(r"^shotlab (predict .*) --support CLASSES/ NEW_IMAGES/$", page, re.M)[1]
    adaptive = "predict --model artifacts/own/plugins/set_controllers/my_parts_2/seed-0/train"
    for words in (named, adaptive):
        with contextlib.chdir(lab):
            found = rows(shotlab(*shlex.split(words), "--support", images, images / "it's"))
        assert len(found) == 6
        assert {row["label"] for row in found} <= {path.name for path in images.iterdir()}


@pytest.mark.parametrize(
    ("classes", "each", "way"), [(12, 4, 3), (19, 9, 4), (20, 21, 5), (30, 22, 5)]
)
def test_the_splits_are_by_class_and_the_episodes_fit(tmp_path, classes, each, way):
    project = init(tmp_path, folders(tmp_path / "photos", classes, each))
    splits = dict(project.own_data["photos"].splits)
    assert sorted(name for names in splits.values() for name in names) == sorted(
        path.name for path in (tmp_path / "photos").iterdir()
    )
    assert project.at("evaluate.way") == way
    counts = check_episodes(stages_of(project))["photos"]
    assert counts == {split: dict.fromkeys(names, each) for split, names in splits.items()}


@pytest.mark.slow
def test_a_csv_gives_the_folders_splits_and_another_seed_gives_others(tmp_path):
    images = folders(tmp_path / "photos")
    lines = [f"{path.relative_to(tmp_path)};{path.parent.name}" for path in images.glob("*/*")]
    (table := tmp_path / "photos.csv").write_text("\r\n".join(["Path;Label", *lines]), "utf-8-sig")
    first, same, other = (
        init(tmp_path, *words, name=f"lab{n}").own_data["photos"].splits
        for n, words in enumerate([[images], [table], [images, "--seed", 1]])
    )
    assert first == same != other


@pytest.mark.slow
def test_an_image_in_two_splits_is_named_even_when_resized_and_saved_again(tmp_path, caplog):
    images = folders(tmp_path / "photos")
    splits = init(tmp_path, images).own_data["photos"].splits
    assert "two splits" not in caplog.text
    original, copy = images / splits.train[0] / "1.png", images / splits.test[0] / "again.jpg"
    with Image.open(original) as image:
        image.resize((96, 80), Image.Resampling.LANCZOS).save(copy, quality=95)
    shutil.copy(original, images / splits.train[1] / "within one split.png")
    init(tmp_path, images, name="again")
    assert "in two splits, 1 time(s)" in caplog.text
    assert f"{copy} (test)" in caplog.text


def test_too_little_data_points_to_fit_and_makes_nothing(tmp_path):
    assert re.search(
        r"(?s)11 classes.*12 or more.*shotlab fit", init(tmp_path, folders(tmp_path / "a", 11))
    )
    assert re.search(
        r"(?s)has 3 image.*shotlab fit", init(tmp_path, folders(tmp_path / "b", 12, 3))
    )
    assert "would count as a class" in init(tmp_path / "b", tmp_path / "b")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["no,train", "no,test"], 'line 3: class "no" is in two splits'),
        (["yes,train"], 'no class "yes"'),
        (["no,later"], 'the split is "later"'),
        (["no,Validation"], "no split for 11 class"),
    ],
)
def test_a_faulty_table_of_splits_is_named(tmp_path, lines, message):
    (table := tmp_path / "splits.csv").write_text("\n".join(["label,split", *lines]))
    assert message in init(tmp_path, folders(tmp_path / "photos"), "--splits", table)


@pytest.mark.parametrize(("lead", "chosen"), [(0.1, "resnet12"), (3, "set_controllers")])
def test_the_model_is_chosen_on_validation_among_those_that_take_any_support(
    tmp_path, rng, lead, chosen
):
    project = init(tmp_path, folders(tmp_path / "photos"))
    means = {
        "resnet12": (50, 50),
        "controllers": (90, 90),
        "dag_all_ops": (40, 99),
        "set_controllers": (50 + lead, 10),
    }
    with contextlib.chdir(tmp_path / "lab"):
        for method, both in means.items():
            noise = rng.normal(0, 3, 100)
            series = [
                Series(split, 3, shot, "accuracy", "same", (mean + noise - noise.mean()).tolist())
                for split, mean in zip(("val", "test"), both, strict=True)
                for shot in project.at("evaluate.shots")
            ]
            place = Layout("own", "photos", f"plugins/{method}" * (method == "set_controllers"))
            Scores("photos", "f", method, 0, 1, False, series).save(place.scores(method, 0))
        results = Results(stages_of(project))
    assert ranking.ranked(results, "photos") == [
        "controllers",
        "set_controllers",
        "resnet12",
        "dag_all_ops",
    ]
    assert ranking.choice(results, "photos").method == chosen


@pytest.mark.parametrize("given", ["a folder", "a link", "a CSV"])
def test_images_that_dvc_cannot_see_change_the_settings_that_it_watches(tmp_path, given):
    source = images = folders(tmp_path / "photos")
    if given == "a link":
        (images / "no").symlink_to((images / "no").rename(tmp_path / "elsewhere"))
    if given == "a CSV":
        lines = [f'"{path}","{path.parent.name}"' for path in images.glob("*/*")]
        (source := tmp_path / "photos.csv").write_text("\n".join(["path,label", *lines]))
    lab = init(tmp_path, source)
    assert any("no" in names for _, names in lab.own_data["photos"].splits)
    download, notes = plan_of(tmp_path / "lab")[0], []
    first = read_yaml(tmp_path / "lab/dvc.yaml")["stages"]["check_params"]
    assert first.get("always_changed", False) == (given != "a folder")
    for _ in range(2):
        notes.append(file_states(download))
        os.utime(next(images.glob("no/*")), (0, 0))
    assert (notes[0] != notes[1]) == (given != "a folder")
