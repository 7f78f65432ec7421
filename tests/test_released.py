"""What users stored or wrote with an earlier release. The files in stored/ never change."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from projects import ROOT, command, dvc_stages, plan_of
from safetensors.torch import load_file

from shotlab.bsmall.export import SparseModel
from shotlab.data.imageset import ImageSet
from shotlab.methods.bsmall.core.posterior import load_posterior
from shotlab.methods.stored import network_class
from shotlab.training.device import Hardware

STORED = Path(__file__).with_name("stored")


@torch.no_grad()
@pytest.mark.parametrize("versions", [(1, 1, 1), (2, 5, 2)])
def test_stored_images_and_models_give_the_logits_that_they_gave(versions):
    pixels, model, sparse = (
        STORED / f"{kind}-{version}.safetensors"
        for kind, version in zip(("images", "model", "sparse"), versions, strict=True)
    )
    data = ImageSet.load(pixels)
    images, labels = torch.tensor(data.images), torch.tensor(data.labels)
    network = network_class(model).load(model)
    features = network.stem(images)[None]
    found = {
        "model": network.classify(features, labels[None], features, 3)[0],
        "sparse": SparseModel.load(sparse).adapt(images, labels)(images),
    }
    for name, logits in json.loads((STORED / "logits.json").read_text()).items():
        torch.testing.assert_close(found[name], torch.tensor(logits), rtol=1e-3, atol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize(("version", "kind"), [(2, "plugin"), (2, "best"), (4, "best")])
def test_the_models_of_later_versions_give_the_logits_that_they_gave(version, kind):
    data = ImageSet.load(STORED / "images-1.safetensors")
    images, labels = torch.tensor(data.images), torch.tensor(data.labels)
    network = network_class(path := STORED / f"model-{version}-{kind}.safetensors").load(path)
    features, classify = network.stem(images)[None], getattr(network, "classify", network.head)
    logits = torch.tensor(json.loads((STORED / f"logits-{version}.json").read_text())[kind])
    found = classify(features, labels[None], features, 3)[0]
    torch.testing.assert_close(found, logits, rtol=1e-3, atol=1e-4)


def test_a_stored_posterior_opens_with_all_its_weights():
    learner, _, params = load_posterior(path := STORED / "posterior-2.safetensors", Hardware())
    weights = {name: weight.detach() for name, weight in learner.model.named_parameters()}
    torch.testing.assert_close(weights, load_file(path))
    assert params.dropout


@pytest.mark.parametrize(("release", "count"), [(1, 30), (2, 37)])
def test_earlier_parameters_keep_their_stages_and_each_its_outputs(tmp_path, release, count):
    shutil.copytree(ROOT / ".dvc", tmp_path / ".dvc", ignore=shutil.ignore_patterns("cache", "tmp"))
    command(tmp_path, "git", "init")
    shutil.copy(STORED / f"params-{release}.yaml", tmp_path / "params.yaml")
    found = []
    for pipeline in (STORED / f"dvc-{release}.yaml", ROOT / "dvc.yaml"):
        shutil.copy(pipeline, tmp_path / "dvc.yaml")
        found.append({name: set(outputs) for name, _, _, outputs in dvc_stages(tmp_path)})
    assert len(found[0]) == count
    assert found[1] == found[0] | {"check_params@demo": found[1]["check_params@demo"]}
    assert len(plan_of(tmp_path).steps) == count - 1
