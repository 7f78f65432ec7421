"""Networks that were trained elsewhere, as the frozen stem."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from helpers import PRETRAIN, SEARCH, assert_identical, blobs, snapshot
from photos import timm_model, transformers_model
from safetensors.torch import save_file

from shotlab.classifier.models import model_for
from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.given import given_network
from shotlab.models.loading import load_model
from shotlab.models.network import PretrainedNetwork
from shotlab.models.pretrained.resnet12_weights import BLOCKS, LAYERS
from shotlab.training.loop import Session, train

IMAGES = torch.tensor(blobs(2, 2).images)
SCALE = {"mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]}


def given(**stem):
    return given_network(PRETRAIN.changed({"stem": stem, "pool": True}), 32, Path())


def as_theirs(network):
    """Named as in MetaOptNet's checkpoints, which were saved from DataParallel."""
    named = {}
    for number, block in enumerate(BLOCKS, 1):
        for theirs, ours in LAYERS.items():
            layer = network.get_submodule(f"{block}.{ours}")
            named |= layer.state_dict(prefix=f"module.layer{number}.0.{theirs}.")
    return named


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (transformers_model, "Dinov2Model"),
        *((timm_model, f"test_{n}") for n in ("resnet", "vit", "convnext", "mambaout")),
    ],
)
@torch.no_grad()
def test_the_baseline_and_the_start_of_the_search_are_the_plain_model(tmp_path, make, kind):
    network = given(hub=str(make(tmp_path, kind)))
    searched = SearchedNetwork(
        network.pretrain, SEARCH.changed({"block.width": 4}), network.hub
    ).eval()
    for one in (network, searched):
        torch.testing.assert_close(one(IMAGES).mean((2, 3)), model_for(tmp_path, 32)(IMAGES))


def test_a_search_leaves_the_hub_model_frozen_and_its_file_needs_nothing_else(tmp_path, validation):
    network = given(hub=str(timm_model(tmp_path / "hub")))
    features, before = (
        StemFeatures(network, blobs(), validation, 1, tmp_path / "cache"),
        snapshot(network.stem),
    )
    job = SearchJob(features, SEARCH.changed({"block.width": 4}), 0)
    train(job, Session())
    assert_identical(job.network.train().stem.state_dict(), before)
    job.network.eval().save(tmp_path / "model", "f", 32)
    shutil.rmtree(tmp_path / "hub")
    loaded = load_model(tmp_path / "model")
    torch.testing.assert_close(loaded(IMAGES), job.network(IMAGES))
    assert not torch.allclose(loaded(IMAGES).mean((2, 3)), network(IMAGES).mean((2, 3)))


def test_a_plugins_model_is_no_stem_although_it_has_the_weights(pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "configuration", lambda: {"plugin": {}})
    pretrained.save(tmp_path / "model.safetensors", "f")
    with pytest.raises(ShotlabError, match="is a plug-in's"):
        given(weights=str(tmp_path / "model.safetensors"))


def test_our_own_pretrained_model_serves_as_it_is(pretrained, tmp_path):
    pretrained.save(tmp_path / "model.safetensors", "f")
    assert_identical(given(weights=str(tmp_path / "model.safetensors"))(IMAGES), pretrained(IMAGES))


def test_our_own_model_brings_the_side_of_its_stems_maps(tmp_path):
    PretrainedNetwork(PRETRAIN.changed({"stem_side": 2})).save(tmp_path / "model.safetensors", "f")
    assert given(weights=str(tmp_path / "model.safetensors")).stem(IMAGES).shape[2:] == (2, 2)


@pytest.mark.parametrize("name", ["best.pth", "best.safetensors"])
def test_weights_named_as_metaoptnets_work_on_their_own_scale_of_pixels(pretrained, tmp_path, name):
    path, named = tmp_path / name, as_theirs(pretrained)
    if path.suffix == ".pth":
        torch.save({"epoch": 3, "embedding": named, "head": {"scale": torch.ones(1)}}, path)
    else:
        save_file(named, path)
    x = ((IMAGES / 255 - torch.tensor(SCALE["mean"])) / torch.tensor(SCALE["std"])).permute(
        0, 3, 1, 2
    )
    network = given(weights=str(path), **SCALE)
    torch.testing.assert_close(
        network(IMAGES), pretrained.block(pretrained.stem.blocks(x)), atol=1e-4, rtol=1e-4
    )
    network.save(tmp_path / "ours.safetensors", "f")
    assert_identical(given(weights=str(tmp_path / "ours.safetensors"))(IMAGES), network(IMAGES))
    with pytest.raises(ShotlabError, match=r"stem\.mean"):
        given(weights=str(path))


def test_weights_that_do_not_fit_are_refused_with_the_way_out(pretrained, tmp_path):
    named, path = as_theirs(pretrained), tmp_path / "weights.pth"
    faults = {
        "no ResNet-12": {k: v for k, v in named.items() if "layer4" not in k},
        "nothing for": {k: v for k, v in named.items() if "running" not in k},
        r"is \(4, 64, 1, 1\)": named | {"module.layer1.0.conv1.weight": torch.ones(4, 64, 1, 1)},
        "several networks": {"model": named, "average": named},
        "no objects but tensors": {"model": pretrained},
    }
    for message, content in faults.items():
        torch.save(content, path)
        with pytest.raises(ShotlabError, match=message):
            given(weights=str(path), **SCALE)
    torch.save(named, path)
    wider = PRETRAIN.changed({"stem": {"weights": str(path), **SCALE}, "backbone.widths": [8] * 4})
    with pytest.raises(ShotlabError, match=re.escape("has the widths [4, 4, 6, 8]")):
        given_network(wider, 32, Path())


def test_a_hub_model_without_pooling_is_refused():
    with pytest.raises(ValueError, match="pool must be true"):
        PRETRAIN.changed({"stem": {"hub": "a/b"}})
