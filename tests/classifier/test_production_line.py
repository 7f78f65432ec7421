"""Thresholds, the crop, boxes and maps, and the fast model."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from photos import class_folders, photo, rows, shotlab, timm_model
from PIL import Image
from safetensors.torch import load, save_file
from scipy.stats import binomtest, norm
from torch.nn import functional as F

from shotlab.classifier import Classifier, estimator, image_files
from shotlab.classifier.layered import novelty
from shotlab.classifier.layered.locating import peak_box
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.models import model_for
from shotlab.classifier.network import stored_encoder, stored_files
from shotlab.classifier.plain_models import PlainEncoder
from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Crop
from shotlab.inputs.images import read_sized

pytestmark = pytest.mark.usefixtures("blank_figures")
STORED = Path(__file__).parents[1] / "stored"
CROP, SPOT = "10,20,58,60", (34, 30, 46, 40)


def framed(number, label=0, *, spot=False, shift=(0, 0)):
    """A part within CROP, on a background of its own. SPOT is one of the model's patches."""
    (image := photo(number % 5, number, (90, 70))).paste(photo(label, number), (10, 20))
    if spot:
        image.paste((0, 0, 255), np.add(SPOT, shift * 2).tolist())
    return image


def written(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        image.save(folder / f"{number:02}.png")
    return folder


@pytest.fixture(scope="module")
def line_once(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("line")
    good = written(folder / "good", map(framed, range(20)))
    Classifier(tiny, crop=CROP).fit(good).save(folder / "m.safetensors")
    written(folder / "new" / "good", map(framed, range(100, 120)))
    shifts = [(x, y) for x in (0, -12, -24) for y in (0, 10, 20)]
    spots = [framed(200 + n, spot=True, shift=shift) for n, shift in enumerate(shifts)]
    written(folder / "new" / "spot", spots)
    return folder


@pytest.fixture
def model(line_once, tmp_path):
    return shutil.copytree(line_once, tmp_path, dirs_exist_ok=True) / "m.safetensors"


@pytest.mark.parametrize("count", [20, 40, 60])
@pytest.mark.parametrize("odd", [1, 2])
def test_odd_good_parts_cannot_set_the_threshold(count, odd):
    usual, weights = norm.ppf(np.arange(0.5, count) / count), np.ones(count)
    limits = [
        novelty.most_novelty(np.r_[usual[:-odd], [far] * odd], weights, 0.05) for far in (8, 800)
    ]
    assert limits[0] == pytest.approx(limits[1])
    assert limits[0] < 1.5 * novelty.most_novelty(usual, weights, 0.05)


@pytest.mark.parametrize("count", [3, 20, 40, 100])
def test_a_higher_rate_never_gives_a_looser_threshold(count):
    generator, rates = np.random.default_rng(0), np.linspace(0.005, 0.5, 40)
    for odd in range(4):
        scores = generator.normal(size=count) + 9 * (np.arange(count) < odd)
        limits = [novelty.most_novelty(scores, np.ones(count), rate) for rate in rates]
        assert (np.diff(limits) <= 0).all()


def test_the_range_of_false_rejects_is_the_exact_interval():
    found = novelty.reject_range(np.arange(20.0), np.ones(20), 17.5)
    assert found == pytest.approx(100 * np.array(binomtest(2, 20).proportion_ci()))


def test_fit_names_an_odd_part_and_gives_the_rate_as_a_range(model, tmp_path):
    framed(50, spot=True).save(tmp_path / "good" / "odd.png")
    done = shotlab("fit", tmp_path / "good", "--extend", model)
    assert re.search(r"False rejects on new images: [\d.]+% to [\d.]+%", done.stdout)
    assert re.search(r"--remove:\n  good/odd.png \(novelty", done.stdout)
    assert "- Check good/odd.png" in (tmp_path / "m.report" / "README.md").read_text()


def test_the_confidence_of_one_class_falls_with_novelty_and_is_never_1(model, tmp_path):
    found = Classifier.load(model, unknown_below=0.9).classify(image_files(tmp_path / "new"))
    expected = norm.sf([one.novelty for one in found]).clip(max=0.99)
    assert [one.confidence for one in found] == pytest.approx(expected, abs=1e-5)
    assert {one.reason for one in found} == {"", "unfamiliar"}


def test_a_stored_classifier_keeps_its_threshold_until_it_is_extended(tmp_path):
    old = Classifier.load(STORED / "classifier-3-layers.safetensors", false_rejects=0.1)
    scores = np.sort(old._fitted().usual.scores)
    expected = np.interp(0.9 * (len(scores) + 1), np.arange(len(scores)) + 1, scores)
    old.save(tmp_path / "m")
    assert Classifier.load(tmp_path / "m")._thresholds().most_novelty == pytest.approx(expected)
    assert shotlab("fit", "--extend", tmp_path / "m").exit_code == 0
    assert Classifier.load(tmp_path / "m")._thresholds().most_novelty != pytest.approx(expected)


@pytest.mark.parametrize(("share", "passing"), [(0.02, 0), (0.3, 2)])
def test_the_threshold_for_a_share_of_defects_does_in_predict_what_evaluate_says(
    model, tmp_path, share, passing
):
    done = shotlab("evaluate", tmp_path / "new", "--model", model, "--defects-passed", share)
    most = re.search(r"--most-novelty (\S+)", done.stdout)[1]
    assert ("that needs 49 defects" in done.stdout) == (share == 0.02)
    assert shotlab("fit", "--extend", model, "--most-novelty", most).exit_code == 0
    found = rows(shotlab("predict", "--model", model, tmp_path / "new"))
    passed = np.array([row["label"] == "good" for row in found])
    assert passed[20:].sum() <= passing
    assert f"rejected at that threshold: {100 - 100 * passed[:20].mean():.1f}%" in done.stdout
    novelties = [
        one.novelty for one in Classifier.load(model).classify(image_files(tmp_path / "new"))
    ]
    assert float(most) == pytest.approx(sorted(novelties[20:])[passing] - 0.051, abs=0.001)
    assert Classifier.load(model, false_rejects=0.1).most_novelty is None


def test_thresholds_that_cannot_work_are_refused(model, tmp_path):
    for words, message in (
        (["--most-novelty", 2, "--false-rejects", 0.1], "one of the two"),
        (["--most-novelty", "nan"], "Give a number"),
        (["--defects-passed", 2], "0.02 for 2%"),
        (["--defects-passed", 0.1], "needs defects"),
    ):
        done = shotlab("evaluate", tmp_path / "new" / "good", "--model", model, *words)
        assert message in str(done.exception)


def test_evaluate_has_the_confidences_and_names_what_differs_from_fit(saved, tmp_path):
    new = class_folders(tmp_path / "new", numbers=[0, 10, 11])
    done = shotlab("evaluate", new, "--model", saved)
    assert re.search(r"Least confidence .*\n[- ]+\n0 +100.0 +100.0", done.stdout)
    assert "outside" not in done.stdout
    page = (tmp_path / "parts.evaluation.report" / "README.md").read_text()
    assert re.findall(r"\| (\S+) \| left out", page) == ["blue/0.png", "green/0.png", "red/0.png"]
    swapped = class_folders(tmp_path / "swapped", ["green", "red", "blue"], [10, 11])
    done = shotlab("evaluate", swapped, "--model", saved)
    assert "33.3%, lies outside the interval of `fit`" in done.stdout


@pytest.mark.parametrize("method", ["layers", "linear"])
@pytest.mark.parametrize("crop", [CROP, (1 / 9, 2 / 7, 58 / 90, 6 / 7)])
def test_a_stored_crop_answers_as_images_that_were_cut_beforehand(tiny, tmp_path, method, crop):
    labels = [0, 1] * 5
    whole = [framed(number, label) for number, label in enumerate(labels)]
    cut = [photo(label, number) for number, label in enumerate(labels)]
    Classifier(tiny, method=method, crop=crop).fit(whole[:8], labels[:8]).save(tmp_path / "m")
    expected = Classifier(tiny, method=method).fit(cut[:8], labels[:8]).classify(cut[8:])
    assert Classifier.load(tmp_path / "m").classify(whole[8:]) == expected


def test_a_crop_and_a_size_are_those_of_the_upright_image(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    upright = photo(0, 0, (900, 700))
    upright.rotate(90, expand=True).save(path := tmp_path / "a.jpg", exif=exif, quality=98)
    assert read_sized(path, 32, 16, None)[1] == (900, 700)
    found, expected = (read_sized(x, 32, 16, Crop(500, 0, 900, 300)) for x in (path, upright))
    assert found[1] == (900, 700)
    np.testing.assert_allclose(found[0], expected[0].astype(int), atol=4)


def test_a_crop_that_cannot_work_is_refused(model, tmp_path):
    for given, message in (("1,2,3", "four numbers"), ("9,0,5,5", "nothing"), ("0.5,0,9,9", "mix")):
        with pytest.raises(ShotlabError, match=message):
            Crop.of(given)
    with pytest.raises(ShotlabError, match="48 × 40 pixels, too few for the crop 10,20,58,60"):
        Classifier.load(model).predict(photo(0, 0))
    done = shotlab("predict", "--model", model, "--crop", "0,0,9,9", tmp_path / "new")
    assert "fitted with a crop of 10,20,58,60" in str(done.exception)


def test_the_report_says_when_images_are_shrunk_much(tiny, tmp_path):
    images = [photo(0, number, (320, 100)) for number in range(3)]
    for crop, said in ((None, True), ("0,0,50,50", False)):
        Classifier(tiny, crop=crop).fit(images, ["good"] * 3).measure(tmp_path)
        page = (tmp_path / "README.md").read_text()
        assert ("320 px are shrunk to 32" in page) == ("may be lost" in page) == said


def test_the_box_holds_the_peak_and_its_neighbours_and_no_other_spot():
    far = torch.zeros(1, 8, 8)
    far[0, [1, 2, 2, 7], [3, 4, 5, 0]] = torch.tensor([1, 0.8, 0.7, 0.9])
    assert (8 * peak_box(far)).tolist() == [[3, 1, 6, 3]]


def test_predict_and_python_put_the_box_and_the_map_on_the_defect(model, tmp_path):
    paths = [tmp_path / "new" / "spot" / "00.png", tmp_path / "good" / "00.png"]
    spot, fine = Classifier.load(model).locate(paths)
    assert (spot.box, spot.area, fine.box, fine.area) == (SPOT, 120, None, 0)
    assert spot.map.shape == (70, 90)
    assert spot.map.max() == spot.map[30:40, 34:46].max() > 0 == spot.map[:20].max()
    for _ in range(2):
        words = ["--maps", tmp_path / "maps", "--output", tmp_path / "out.csv", *paths]
        assert shotlab("predict", "--model", model, *words).exit_code == 0
    lines = [line.split(",")[4:] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert lines[1:] == [[*map(str, SPOT), "120"], ["", "", "", "", "0"]]
    greys = max((np.array(Image.open(x)) for x in (tmp_path / "maps").iterdir()), key=np.max)
    np.testing.assert_allclose(greys, (32 * spot.map).clip(max=255), atol=0.6)


def spots_as_a_class(tiny, crop, **options):
    images = [framed(number, spot=number % 2) for number in range(16)]
    return Classifier(tiny, crop=crop, **options).fit(images, ["good", "spot"] * 8)


def test_a_known_kind_of_defect_is_boxed_where_it_differs_from_the_other_classes(tiny):
    (found,) = spots_as_a_class(tiny, CROP).locate(framed(99, spot=True))
    assert (found.prediction.label, found.box) == ("spot", SPOT)


@pytest.mark.slow
@pytest.mark.parametrize("one_class", [True, False])
def test_onnx_has_the_crop_the_threshold_the_box_and_the_map(
    tiny, model, tmp_path, monkeypatch, one_class
):
    if not one_class:
        monkeypatch.setitem(estimator.DEFAULT_MODELS, "fast", (tiny,))
        spots_as_a_class(None, (0.1, 0.3, 0.65, 0.85), fast=True, resolution=32).save(model)
    assert shotlab("export", model, "--boxes", "--most-novelty", 2.5).exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    images = np.stack([framed(number, spot=number % 2) for number in range(300, 306)])
    expected = Classifier.load(model, most_novelty=2.5).locate(images)
    label, maps, box, area = session.run(["label", "map", "box", "area"], {"images": images})
    notes = {name: json.loads(x) for name, x in session.get_modelmeta().custom_metadata_map.items()}
    assert notes["most_novelty"] == 2.5
    assert [notes["classes"][n] for n in label] == [one.prediction.label for one in expected]
    assert box.tolist() == [list(one.box or [0] * 4) for one in expected]
    assert area.tolist() == [one.area for one in expected]
    np.testing.assert_allclose(maps, [one.map for one in expected], atol=0.1, rtol=0.02)
    if one_class:
        with pytest.raises(Exception, match="cannot be reshaped"):
            session.run(None, {"images": images[:, :50]})


def test_fast_fits_the_small_model_and_is_stored(tiny, support, tmp_path, monkeypatch):
    monkeypatch.setitem(estimator.DEFAULT_MODELS, "fast", (tiny,))
    monkeypatch.setattr(estimator, "FAST_RESOLUTION", 40)
    assert shotlab("fit", support, "--fast", "--output", tmp_path / "m").exit_code == 0
    loaded = Classifier.load(tmp_path / "m")
    assert (loaded.fast, loaded.resolution) == (True, 40)
    assert loaded.classify(photo(0, 9)) == Classifier(fast=True).fit(support).classify(photo(0, 9))
    with pytest.raises(ShotlabError, match="one of the two"):
        Classifier(tiny, fast=True).fit(support)


def test_the_layout_of_a_layer_is_its_mean_over_a_grid(tiny):
    reader = Reader([model_for(tiny, 40)], fast=True)
    reading = reader.models[0](torch.randint(256, (2, 40, 40, 3)))
    expected = F.adaptive_avg_pool2d(reading.last, 3).permute(0, 2, 3, 1).flatten(1)
    torch.testing.assert_close(reading.parts["layer 1, layout"], F.normalize(expected))


@pytest.mark.parametrize("architecture", ["dinov2", "resnet18", "mobilenetv3_large_100"])
def test_a_plain_model_reads_what_its_library_does(tiny, tmp_path, architecture):
    if architecture == "dinov2":
        shutil.copytree(tiny, tmp_path, dirs_exist_ok=True)
    else:
        timm_model(tmp_path, architecture)
    # As they start, norms and biases do nothing, or switch a branch off.
    weights = load((file := tmp_path / "model.safetensors").read_bytes())
    save_file(
        {k: x + torch.rand_like(x) / 4 if x.ndim == 1 else x for k, x in weights.items()}, file
    )
    theirs = model_for(tmp_path, 64)
    ours = stored_encoder(stored_files(theirs), "stored", 64)
    assert isinstance(ours, PlainEncoder)
    readers, images = [Reader([ours]), Reader([theirs])], torch.randint(256, (2, 64, 64, 3))
    assert readers[0].parts == readers[1].parts
    torch.testing.assert_close(*(reader(images) for reader in readers))


@pytest.mark.slow
def test_a_stored_classifier_answers_without_the_libraries_that_are_slow_to_import(saved, support):
    code = (
        "import sys; from shotlab.cli import app; app(sys.argv[1:], standalone_mode=False); "
        "print({'timm', 'transformers', 'matplotlib', 'torch._dynamo'} & sys.modules.keys())"
    )
    words = [sys.executable, "-c", code, "predict", "--model", saved, support / "red" / "0.png"]
    *_, row, imported = subprocess.check_output(words, text=True).splitlines()
    assert (",red," in row, imported) == (True, "set()")
