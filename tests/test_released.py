"""Every version of a stored format opens. The files in stored/ never change."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from shotlab.bsmall.export import SparseModel
from shotlab.data.imageset import ImageSet
from shotlab.methods.bsmall.job import load_posterior
from shotlab.models.loading import load_model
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
    network = load_model(model)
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
    network = load_model(STORED / f"model-{version}-{kind}.safetensors")
    features, classify = network.stem(images)[None], getattr(network, "classify", network.logits)
    logits = torch.tensor(json.loads((STORED / f"logits-{version}.json").read_text())[kind])
    found = classify(features, labels[None], features, 3)[0]
    torch.testing.assert_close(found, logits, rtol=1e-3, atol=1e-4)


def test_a_stored_posterior_opens_with_all_its_weights():
    learner, _, params = load_posterior(path := STORED / "posterior-2.safetensors", Hardware())
    weights = {name: weight.detach() for name, weight in learner.model.named_parameters()}
    torch.testing.assert_close(weights, load_file(path))
    assert params.dropout
