import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import blobs
from photos import class_folders
from PIL import Image
from projects import ROOT
from torch import nn

import shotlab
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Scores
from shotlab.training.device import Hardware

IMAGES = blobs(size=32)
PIXELS = torch.tensor(IMAGES.images).permute(0, 3, 1, 2) / 255
TASK = {"way": 3, "shot": 2, "queries": 4, "episodes": 12}
SHAPE = EpisodeShape(way=3, shot=2, queries=4)


@pytest.fixture
def episodes():
    return shotlab.benchmark((PIXELS, IMAGES.labels), **TASK)


@pytest.fixture
def stored(pretrained, tmp_path):
    pretrained.save(tmp_path / "pretrain" / "model.safetensors", "print", 32)
    return tmp_path / "pretrain"


def corner(images):
    """So few pixels that episodes differ in their scores."""
    return images[:, :, :1, :2]


def test_a_stored_model_gets_the_pipelines_scores_on_its_episodes(stored, pretrained, tmp_path):
    IMAGES.save(tmp_path / "data" / "val.safetensors", dataset="blobs", fingerprint="print")
    protocol = Benchmark(IMAGES, 3, Hardware())
    (expected,) = protocol.accuracies(pretrained.eval(), [SHAPE], 12)

    episodes = shotlab.benchmark(tmp_path / "data", seed=3, **TASK)
    result = shotlab.evaluate(shotlab.load(stored), episodes)
    result.save(tmp_path / "mine.json", seed=2)

    assert expected.std() > 0
    assert (result.accuracies == expected).all()
    saved = Scores.load(tmp_path / "mine.json")
    assert (saved.dataset, saved.method, saved.seed) == ("blobs", "mine", 2)
    assert saved.series[0].episodes == protocol.identity(SHAPE)
    assert saved.series[0].values == pytest.approx(expected, abs=1e-4)


def test_imbalanced_scores_say_so_and_are_saved_as_the_pipelines_are(tmp_path):
    few = TASK | {"queries": 1}
    result = shotlab.evaluate(
        corner, shotlab.benchmark((PIXELS, IMAGES.labels), imbalance=2, **few)
    )
    assert "imbalance 2" in repr(result)
    with pytest.raises(ShotlabError, match=r"mine\.json"):
        result.save(tmp_path / "mine")
    result.save(tmp_path / "mine.json")
    assert Scores.load(tmp_path / "mine.json").series[0].metric == "accuracy_imbalanced"


def test_images_that_were_scaled_twice_are_refused():
    with pytest.raises(ShotlabError, match="255 twice"):
        shotlab.benchmark((PIXELS / 255, IMAGES.labels), **TASK)


def test_a_folder_and_shuffled_tensors_of_the_same_images_give_the_same_episodes(tmp_path):
    for number, (image, label) in enumerate(zip(IMAGES.images, IMAGES.labels, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / str(label) / f"{number}.png")
    order = torch.randperm(len(PIXELS))
    tensors = shotlab.benchmark((PIXELS[order], torch.tensor(IMAGES.labels)[order]), **TASK)
    folder = shotlab.benchmark(tmp_path, size=32, **TASK)
    gain = shotlab.compare(shotlab.evaluate(corner, tensors), shotlab.evaluate(corner, folder))
    assert (gain.mean, gain.ci95) == (0, 0)


def test_a_network_gets_the_documented_layout_in_evaluation_mode_and_is_left_as_it_was(episodes):
    network, seen = nn.Sequential(nn.BatchNorm2d(3), nn.Dropout().eval()), []
    network.register_forward_pre_hook(lambda module, given: seen.append(given[0]))
    shotlab.evaluate(network, episodes)
    assert torch.equal(seen[-1], PIXELS)
    assert [part.training for part in network] == [True, False]
    assert network[0].num_batches_tracked == 0


def test_features_serve_again_until_the_network_changes(episodes):
    network, sizes = nn.Conv2d(3, 2, 1, stride=32), []
    network.register_forward_pre_hook(lambda module, given: sizes.append(len(given[0])))
    shotlab.evaluate(network, episodes)
    before = shotlab.evaluate(network, episodes, "ridge")
    assert sizes.count(len(PIXELS)) == 1
    network.reset_parameters()
    assert shotlab.evaluate(network, episodes, "ridge").mean != before.mean
    assert sizes.count(len(PIXELS)) == 2


def test_a_head_is_a_name_or_a_callable_and_the_gain_is_paired(episodes):
    def farthest(support, labels, query, *, way):
        return -shotlab.heads.prototype_logits(support, labels, query, way=way)

    base = shotlab.evaluate(corner, episodes, head="prototypes")
    ours = shotlab.evaluate(corner, episodes, head=farthest)
    gain, each = shotlab.compare(ours, base), ours.accuracies - base.accuracies
    assert gain.mean == pytest.approx(each.mean())
    assert gain.ci95 == pytest.approx(2.201 * each.std(ddof=1) / 12**0.5, rel=1e-3)
    assert gain.high < 0
    assert "(farthest; images val, 3-way 2-shot, 12 episodes)" in repr(ours)
    assert "soft_kmeans, transductive" in repr(shotlab.evaluate(corner, episodes, "soft_kmeans"))


@pytest.mark.slow
def test_a_hub_models_folder_loads_and_resizes_its_images(tiny, tmp_path):
    network = shotlab.load(tiny)
    assert network(torch.rand(2, 3, 20, 50)).shape == (2, 16)
    episodes = shotlab.benchmark(class_folders(tmp_path), way=3, queries=3, episodes=5)
    assert shotlab.evaluate(network, episodes).mean > 90


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (255 * PIXELS, "run from 0 to 255: divide them by 255"),
        ((PIXELS - 0.5) / 0.2, "from -2.5 to 2.5: standardise them inside"),
        (PIXELS.permute(0, 2, 3, 1), r"\(72, 32, 32, 3\): use images.permute\(0, 3, 1, 2\)"),
        (PIXELS[:, :1], "use images.expand"),
        ((255 * PIXELS).byte(), "torch.uint8"),
        (PIXELS * torch.nan, "some are NaN"),
        (PIXELS.numpy(), "ndarray: give a torch.Tensor"),
    ],
    ids=["bytes' range", "standardised", "channels last", "grey", "bytes", "NaN", "NumPy"],
)
def test_another_layout_or_range_is_refused(images, message, stored):
    with pytest.raises(ShotlabError, match=message):
        shotlab.load(stored)(images)
    with pytest.raises(ShotlabError, match=message):
        shotlab.benchmark((images, IMAGES.labels))


@pytest.mark.parametrize(
    ("network", "head", "message"),
    [
        (corner, "protos", 'no head "protos"'),
        (corner, lambda s, y, q, way: q[..., :2], r"returned \(12, 12, 2\).*here \(12, 12, 3\)"),
        (corner, lambda s, y, q, way: q[..., :3] * torch.nan, "returned NaN logits"),
        (corner, lambda s, q: q, "cannot be called as head"),
        (lambda x: x.mean(), None, r"returned \(\) for 8 images"),
        (lambda x: (x.flatten(1), x[:, 0, 0]), None, r"(?s)0: \(8, 3072\), 1: \(8, 32\).*\[0\]"),
        (lambda x: {"a": x, "b": 1}, None, r"(?s)'b': int.*network\(images\)\['a'\]"),
        (lambda x: x.numpy(), None, "returned ndarray"),
        (lambda x: x / 0, None, "NaN or infinity"),
        (nn.Conv2d(1, 4, 3), None, r"fails on images of shape \(8, 3, 32, 32\)"),
        (nn.BatchNorm2d(3, track_running_stats=False), None, "change with the batch"),
        ("artifacts/pretrain", None, "network is a str"),
    ],
)
def test_a_faulty_network_or_head_is_named(network, head, message, episodes):
    with pytest.raises(ShotlabError, match=message):
        shotlab.evaluate(network, episodes, head)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": "glyph"}, 'no data set or folder "glyph".* glyphs'),
        ({"source": (PIXELS, [0, 1])}, r"72 images and 2 labels"),
        ({"split": "dev"}, "split='dev'.*'train', 'val' or 'test'"),
        ({"episodes": 1}, "episodes=1"),
        ({"way": 7}, "6 classes, and a 7-way"),
        ({"shot": 9}, "has 12 images, and a 9-shot episode with 4 queries of it needs 13"),
        ({"size": 16}, "32×32"),
    ],
)
def test_an_impossible_benchmark_is_refused(changes, message):
    with pytest.raises(ShotlabError, match=message):
        shotlab.benchmark(**{"source": (PIXELS, IMAGES.labels)} | TASK | changes)


def test_results_from_different_episodes_are_not_paired(episodes):
    other = shotlab.benchmark((PIXELS, IMAGES.labels), seed=1, **TASK)
    with pytest.raises(ShotlabError, match="different episodes"):
        shotlab.compare(shotlab.evaluate(corner, episodes), shotlab.evaluate(corner, other))


def test_what_is_no_network_is_not_loaded(tmp_path):
    with pytest.raises(ShotlabError, match="no model at"):
        shotlab.load(tmp_path / "absent")
    with pytest.raises(ShotlabError, match=r"SparseModel\.load"):
        shotlab.load(ROOT / "tests/stored/sparse-1.safetensors")


@pytest.mark.slow
def test_the_example_in_the_docs_runs_and_loads_nothing_before_its_time(tmp_path):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", page, re.S)[0]
    script = (
        "import sys, shotlab\nassert 'torch' not in sys.modules\n"
        f"{example}\nassert not {{'dvc', 'mlflow', 'optuna'}} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r})\n{script}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ours, base = (Scores.load(tmp_path / f"{name}.json").series[0] for name in ("ours", "base"))
    assert np.mean(base.values) > 30
    assert f"{np.mean(ours.values) - np.mean(base.values):+.2f} ±" in done.stdout
