"""The default classifier: its estimate, its novelty, and adding to it."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from photos import class_folders, photo, rows, shotlab, timm_model
from scipy.spatial.distance import cdist
from scipy.stats import binomtest, f_oneway, norm
from torch.nn import functional as F

from shotlab.classifier import Classifier, estimator, image_files
from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.layered import mixing, patches
from shotlab.classifier.layered.mixing import cross_validate, fit_mix, fold_count, fold_interval
from shotlab.classifier.layered.novelty import most_novelty
from shotlab.errors import ShotlabError
from shotlab.heads import kernel_mix

STORED = Path(__file__).parents[1] / "stored"
QUERIES = [photo(label, 30) for label in range(4)]


def noise(count, sizes):
    return kernel_mix.unit_parts(torch.randn(count, sum(sizes)), sizes)


def test_the_estimate_stays_at_chance_where_a_choice_of_alpha_on_all_images_would_not():
    sizes, data = [2] * 60, Labelled(np.arange(12) % 2, np.arange(12), 2)
    honest, leaky = [], []
    for _ in range(12):
        features = noise(12, sizes)
        honest.append(cross_validate(features, sizes, data)[1].accuracy().mean)
        alpha = fit_mix(features, sizes, data).alpha
        chosen = features.split(sizes, 1)[alpha.argmax()]
        leaky.append(cross_validate(chosen, [2], data)[1].accuracy().mean)
    assert np.mean(honest) < 60 < 70 < np.mean(leaky)


@pytest.mark.parametrize("right", [0, 7, 10])
def test_the_interval_is_the_exact_one_with_the_upper_end_of_a_third_of_the_images(right):
    low, high = binomtest(3 * right, 30).proportion_ci()[0], binomtest(right, 10).proportion_ci()[1]
    assert fold_interval(right / 10, 30)[1:] == pytest.approx([100 * low, 100 * high])


def test_each_fold_takes_one_image_of_every_class():
    data = Labelled(np.arange(20) % 4, np.arange(20), 4)
    taken = [sorted(data.labels[scored]) for _, scored in data.folds(fold_count(data))]
    assert taken == [[0, 1, 2, 3]] * 5


def test_confidence_is_calibrated_on_new_images():
    def drawn(labels):
        return F.normalize(torch.eye(16)[labels] + 0.5 * torch.randn(len(labels), 16))

    labels, truth = np.arange(240) % 4, np.arange(4000) % 4
    features, data = drawn(labels), Labelled(labels, np.arange(240), 4)
    scale, mix = cross_validate(features, [16], data)[0], fit_mix(features, [16], data)
    found = kernel_mix.logits(drawn(truth), mix.centre, scale * mix.weight, [16]).softmax(1).numpy()
    assert found.max(1).mean() == pytest.approx((found.argmax(1) == truth).mean(), abs=0.06)


@pytest.mark.parametrize(("count", "rate"), [(8, 0.05), (16, 0.02), (16, 0.2), (100, 0.05)])
def test_the_threshold_rejects_the_share_that_was_set(rng, count, rate):
    limits = [most_novelty(rng.normal(size=count), np.ones(count), rate) for _ in range(300)]
    assert norm.sf(limits).mean() == pytest.approx(rate, rel=0.25)


def test_a_patchs_distance_is_to_the_nearest_in_the_whole_bank(monkeypatch):
    monkeypatch.setattr(patches, "CHUNK", 7)
    new, bank = F.normalize(torch.randn(9, 5)), F.normalize(torch.randn(30, 5))
    expected = cdist(new, bank, "cosine").min(1)
    np.testing.assert_allclose(patches.distances(new, bank), expected, atol=1e-6)


def test_an_images_share_of_the_bank_has_its_rare_patches():
    own = torch.eye(3)[[0] * 20 + [1, 2] + [0] * 20]
    ordered = patches.varied_first(own, 3)
    assert ordered[:3].argmax(1).tolist() == [0, 1, 2]
    torch.testing.assert_close(ordered.sum(0), own.sum(0))


def test_many_images_keep_a_bounded_number_of_patches_from_every_class(tiny, tmp_path, monkeypatch):
    limits = {"CHUNK": 1, "BANK_IMAGES": 3, "LEAST_SHARE": 4, "WHOLE_IMAGES": 4, "WHOLE_PATCHES": 1}
    for name, value in limits.items():
        monkeypatch.setattr(patches, name, value)
    images, labels = [photo(n // 16, n) for n in range(48)], np.arange(48) // 16
    Classifier(tiny).fit(images[:32], labels[:32]).save(tmp_path / "saved")
    network = Classifier.load(tmp_path / "saved").extend(images[32:], labels[32:])._network
    assert sorted(map(len, network.memory.patches)) == [0] * 36 + [4] * 8 + [16] * 4
    assert len(network.bank) == 3 * 16
    assert set(labels[network.owners]) == set(labels[network.usual.rows]) == {0, 1, 2}


@pytest.mark.usefixtures("blank_figures")
def test_extending_without_the_old_photos_equals_fitting_on_all(tiny, support, saved, tmp_path):
    more = class_folders(tmp_path / "more", ["red", "green", "blue", "a yellow"], range(4, 7))
    paths = [*image_files(support), *image_files(more)]
    together = Classifier(tiny).fit(paths, [path.parent.name for path in paths])
    shutil.rmtree(support)
    done = shotlab("fit", more, "--extend", saved)
    assert str(together.measure()) in done.stdout
    assert len(Classifier.load(tmp_path / "parts.before.safetensors").classes_) == 3
    extended = Classifier.load(saved)
    assert extended.predict(QUERIES).tolist() == ["red", "green", "blue", "a yellow"]
    for ours, theirs in zip(extended.classify(QUERIES), together.classify(QUERIES), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_one_image_can_be_added_and_a_near_copy_under_another_label_is_noticed(saved, caplog):
    classifier = Classifier.load(saved).extend([photo(3, 0)], ["yellow"])
    assert classifier.predict(QUERIES).tolist() == ["red", "green", "blue", "yellow"]
    assert "near-copies" not in caplog.text
    classifier.extend([photo(0, 1, (60, 50))], ["blue"])
    assert "image 13 (blue), red/1.png (red)" in caplog.text


def test_what_cannot_be_extended_is_refused_and_left_as_it_was(tiny, support, saved, tmp_path):
    linear = shutil.copy(STORED / "classifier-1.safetensors", tmp_path)
    before = saved.read_bytes()
    for words, message in (
        ([linear], "cannot be extended"),
        ([saved, "--model", tiny], "its own models"),
        ([saved, "--resolution", 64], "resolution of 32"),
    ):
        assert message in str(shotlab("fit", support, "--extend", *words).exception)
    with pytest.raises(ShotlabError, match="both be text"):
        Classifier.load(saved).extend([photo(0, 9)], [7])
    assert saved.read_bytes() == before


@pytest.mark.slow
def test_models_of_different_resolutions_are_mixed_and_stored(tiny, support, tmp_path):
    fitted = Classifier([tiny, timm_model(tmp_path / "line #2")]).fit(support)
    fitted.save(tmp_path / "saved")
    loaded = Classifier.load(tmp_path / "saved")
    assert [one.resolution for one in loaded._network.reader.encoders] == [32, 160]
    assert loaded.classify(QUERIES) == fitted.classify(QUERIES)
    assert loaded.predict(QUERIES[:3]).tolist() == ["red", "green", "blue"]


def test_bytes_and_open_files_are_read_as_their_paths_are(tiny, support, saved, tmp_path):
    paths = list(image_files(support))
    photo(1, 9, (900, 700)).save(large := tmp_path / "large.jpg")
    by_path = Classifier.load(saved, unknown_below=1)
    contents, labels = [path.read_bytes() for path in paths], [path.parent.name for path in paths]
    by_bytes = Classifier(tiny, unknown_below=1).fit(contents, labels)
    (expected,) = by_path.classify(large)
    assert (expected.label, expected.best_class) == ("unknown", "green")
    assert expected.reason in ("doubtful", "unfamiliar")
    with large.open("rb") as file:
        for given in (large.read_bytes(), file, [io.BytesIO(large.read_bytes())]):
            assert by_bytes.classify(given) == [expected]
    for given, message in ((file, "must be open"), (b"", "given file"), (7, "An image is")):
        with pytest.raises(ShotlabError, match=message):
            by_bytes.classify(given)


def test_score_takes_a_folder(saved, tmp_path):
    new = class_folders(tmp_path / "new", ["red", "blue", "green"], range(10, 12))
    assert Classifier.load(saved).score(new) == pytest.approx(1 / 3)


def test_the_command_line_fits_the_linear_method_as_python_does(tiny, support):
    expected = Classifier(tiny, method="linear").fit(support)
    words = [
        "predict",
        "--support",
        support,
        "--model",
        tiny,
        "--method",
        "linear",
        support / "red",
    ]
    confidence = expected.predict_proba(image_files(support / "red")).max(1)
    assert [row["confidence"] for row in rows(shotlab(*words))] == [f"{c:.4f}" for c in confidence]
    assert expected._network.head in ("prototypes", "svm", "logistic", "logistic_c100")
    assert "no rate of false rejects" in str(shotlab(*words, "--false-rejects", 0.1).exception)


def test_apples_gpu_is_chosen_and_the_network_needs_nothing_that_it_lacks(saved, monkeypatch):
    """No Mac runs the tests. `meta` stands in: it too refuses a tensor that was left behind."""
    network = Classifier.load(saved)._network
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for there, device in ((True, "mps"), (False, "cpu")):
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda there=there: there)
        assert estimator.best_device() == device
    assert torch.float64 not in {one.dtype for one in network.state_dict().values()}
    outputs = network.to("meta")(torch.zeros(2, 32, 32, 3, dtype=torch.uint8, device="meta"))
    assert [(one.device.type, one.dtype) for one in outputs] == [("meta", torch.float32)] * 2
    assert np.isfinite(network.most_novelty(None))


def test_fit_and_predict_run_on_the_best_device(tiny, support, monkeypatch):
    asked, of = [], estimator.Memory.of
    monkeypatch.setattr(estimator, "best_device", lambda: "cpu:0")
    monkeypatch.setattr(estimator.Memory, "of", lambda *a: asked.append(a[-1]) or of(*a))
    assert [Classifier(tiny).fit(support)._labelling().device, *asked] == ["cpu:0"] * 2


def test_the_cpu_can_be_chosen_where_there_is_a_gpu(
    tiny, support, saved, tmp_path, monkeypatch, blank_figures
):
    """The GPU that is found here is none, so any use of it would fail."""
    monkeypatch.setattr(estimator, "best_device", lambda: "meta")
    photo(0, 9).save(support / "red" / "unseen.png")
    for words in (
        ["predict", "--support", support, "--model", tiny],
        ["predict", "--model", saved],
        ["evaluate", "--model", saved],
        ["fit", "--model", tiny, "--output", tmp_path / "new"],
        ["fit", "--extend", saved],
    ):
        assert shotlab(*words, support, "--device", "cpu").exit_code == 0
    assert Classifier.load(saved, device="cpu").predict(QUERIES[0]) == ["red"]
    for device, message in (("mps", "finds no mps"), ("gpu", 'no device "gpu"')):
        with pytest.raises(ShotlabError, match=message):
            Classifier(tiny, device=device).fit(support)


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_stored_layered_classifier_gives_the_answers_that_it_gave_and_can_be_extended(version):
    expected = json.loads((STORED / f"classifier-{version}-layers.json").read_text())
    classifier = Classifier.load(STORED / f"classifier-{version}-layers.safetensors")
    assert classifier._fitted().memory.roster.pictured.all()
    for found, one in zip(classifier.classify(QUERIES), expected, strict=True):
        assert found._asdict() == pytest.approx(one, abs=0.02)
    yellow = [photo(3, number) for number in range(4)]
    assert classifier.extend(yellow, ["yellow"] * 4).classify(QUERIES)[3].best_class == "yellow"


def test_a_small_class_is_not_lost_among_large_ones():
    generator, counts = np.random.default_rng(0), [40, 40, 40, 3]
    centres = generator.normal(size=(4, 300))

    def drawn(labels):
        points = centres[labels] + 2.5 * generator.normal(size=(len(labels), 300))
        return F.normalize(torch.tensor(points, dtype=torch.float32), dim=1)

    labels, truth = np.arange(4).repeat(counts), np.arange(4).repeat(100)
    mix = fit_mix(drawn(labels), [300], Labelled(labels, np.arange(123), 4))
    logits = mix.logits(drawn(truth), [300]).numpy()
    recall, unweighed = (
        (x.argmax(1)[300:] == 3).mean() for x in (logits, logits * np.sqrt(counts))
    )
    assert recall > unweighed + 0.2


def test_a_focused_head_weighs_each_feature_by_its_f_statistic(monkeypatch):
    monkeypatch.setattr(mixing, "LEAST_DEVIATION", 0)
    features, labels = torch.randn(12, 8), np.arange(3).repeat(4)
    focus = fit_mix(features, [5, 3], Labelled(labels, np.arange(12), 3), focused=True).focus
    expected = f_oneway(*features.numpy().reshape(3, 4, 8)).statistic * 2 / 9
    np.testing.assert_allclose(focus[0].square(), expected, rtol=1e-3)
    lone = fit_mix(features[::4], [5, 3], Labelled(np.arange(3), np.arange(3), 3), focused=True)
    assert (lone.focus == 1).all()
