"""No file holds a full path, and what is shipped neither names nor shows a labelled image."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import PRETRAIN
from photos import class_folders, photo, shotlab

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.roster import names_of, way_to
from shotlab.core.storage import read_arrays, write_arrays
from shotlab.models.network import PretrainedNetwork
from shotlab.models.pretrained.hub import pretrained
from shotlab.models.pretrained.hub_stem import HubStem

pytestmark = pytest.mark.usefixtures("blank_figures")
STORED = Path(__file__).parents[1] / "stored"


def holders(folder, *contents):
    """The files in a folder that hold any of these texts or bytes."""
    wanted = [one if isinstance(one, bytes) else str(one).encode() for one in contents]
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return {path.name for path in files if any(map(path.read_bytes().__contains__, wanted))}


@pytest.fixture
def hub_folder(tiny, tmp_path):
    """As Transformers 4 saved a model: with the place that it was loaded from."""
    folder = shutil.copytree(tiny, tmp_path / "home" / "model")
    config = json.loads((folder / "config.json").read_text())
    paths = {"_name_or_path": str(folder), "runs": [{"from": rf"C:\{tmp_path.name}\model"}]}
    (folder / "config.json").write_text(json.dumps(config | paths))
    return folder


def test_only_the_reports_name_or_show_the_images_and_nothing_has_a_full_path(
    hub_folder, support, tmp_path
):
    photo(0, 9).save(support / "blue" / "secret.png")
    model = (out := tmp_path / "out") / "m.safetensors"
    for words in (
        ["fit", support, "--model", hub_folder, "--output", model],
        ["evaluate", class_folders(tmp_path / "new", numbers=[8]), "--model", model],
        ["export", model, "--format", "mlflow"],
    ):
        assert shotlab(*words).exit_code == 0
    Classifier(hub_folder, method="linear").fit(support).save(out / "linear")
    assert not holders(out, tmp_path.name, Path(np.__file__).parents[1], Path(__file__).parents[2])
    thumbnail = Classifier.load(model)._fitted().memory.roster.small[0].tobytes()
    assert holders(out, thumbnail) == {"examples.safetensors"}
    assert holders(out, "secret.png") == {"examples.safetensors", "images.csv", "README.md"}
    assert not holders(out / "m.mlflow", thumbnail, "secret.png")


def test_a_trained_model_brings_neither_its_own_path_nor_its_stems(hub_folder, support, tmp_path):
    params = PRETRAIN.changed({"stem": {"hub": str(hub_folder)}, "pool": True})
    network = PretrainedNetwork(params, HubStem(pretrained("stem", hub_folder, 32)))
    network.save(path := hub_folder.with_name("trained.safetensors"), "fingerprint", 32)
    fitted = Classifier(path).fit(support)
    fitted.save(model := tmp_path / "out" / "m.safetensors")
    fitted.measure(model.with_suffix(".report"))
    assert not holders(model.parent, tmp_path.name, tmp_path.name.replace("_", r"\_"))
    assert Classifier.load(model).classify(photo(0, 9)) == fitted.classify(photo(0, 9))


def test_a_classifier_of_version_2_sheds_its_paths_and_thumbnails_when_saved(tmp_path):
    header, arrays = read_arrays(STORED / "classifier-2-layers.safetensors", "classifier")
    header["images"] = [f"/mnt/secret/red/{row}.png" for row in range(len(header["images"]))]
    write_arrays(old := tmp_path / "old", "classifier", header, arrays)
    Classifier.load(old).save(tmp_path / "out" / "new")
    assert not holders(tmp_path / "out", "secret")
    assert holders(tmp_path / "out", arrays["thumbnails"].tobytes()) == {"examples.safetensors"}


def test_a_name_is_a_relative_path_as_given_or_the_end_of_a_full_one():
    def names(*paths):
        return names_of([Path(path) for path in paths])

    assert names("photos/a/0.png", "/home/me/a/1.png") == ["photos/a/0.png", "a/1.png"]
    assert names("/home/me/x/a/0.png", "/home/me/y/a/0.png") == ["x/a/0.png", "y/a/0.png"]
    assert names("/data/0.png", "/1.png") == ["0.png", "1.png"]
    assert way_to(Path("/data/photos/0.png"), Path("/data/m.report")) == "../photos/0.png"
    assert way_to(Path("/data/photos/0.png"), Path("/models/m.report")) is None


def test_the_nearest_example_is_found_after_all_was_moved_together(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(class_folders(tmp_path / "here", ["good"]))
    Classifier(tiny).fit("good").save("models/good.safetensors")
    monkeypatch.chdir((tmp_path / "here").rename(tmp_path / "there") / "good")
    network = Classifier.load("../models/good.safetensors")._fitted()
    assert network.memory.roster.picture(0, network.resolution, network.bits) is not None


def test_another_classifiers_examples_or_damaged_ones_are_not_used(tiny, saved, tmp_path):
    def pictured():
        return Classifier.load(saved)._fitted().memory.roster.pictured.sum()

    earlier, examples = saved.read_bytes(), tmp_path / "parts.report" / "examples.safetensors"
    Classifier.load(saved).extend([photo(3, 0)], ["yellow"]).save(saved)
    saved.write_bytes(earlier)  # As from a backup.
    assert pictured() == 12
    examples.write_bytes(examples.read_bytes()[:-9] + bytes(9))
    assert pictured() == 0
    Classifier(tiny).fit(class_folders(tmp_path / "other", numbers=range(4, 8))).save(saved)
    saved.write_bytes(earlier)
    assert pictured() == 0


def test_a_shipped_classifier_still_knows_copies_of_its_images(tiny, support, tmp_path):
    photo(0, 0).save(support / "red" / "0 again.jpg", quality=95)
    Classifier(tiny).fit(support).save(model := tmp_path / "m")
    shutil.rmtree(support)
    shutil.rmtree(tmp_path / "m.report")
    more = class_folders(tmp_path / "more", numbers=[8, 9])
    photo(1, 0).save(more / "green" / "0 again.jpg", quality=95)
    shutil.copy(more / "blue" / "8.png", more / "blue" / "8 again.png")
    assert shotlab("evaluate", more, "--model", model).exit_code == 0
    assert "Left out 1 image(s)" in (tmp_path / "m.evaluation.report/README.md").read_text()
    assert shotlab("fit", more, "--extend", model).exit_code == 0
    assert (
        "to 21 images of 3 classes, in 18 groups" in (tmp_path / "m.report/README.md").read_text()
    )
    truth = [path.parent.name for path in image_files(more)]
    assert Classifier.load(model).predict(image_files(more)).tolist() == truth
