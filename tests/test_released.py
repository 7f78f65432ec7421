"""What users stored with an earlier release. The files in stored/ never change."""

import json
from pathlib import Path

import pytest
import torch

from shotlab.bsmall.export import SparseModel
from shotlab.data.imageset import ImageSet
from shotlab.models.loading import load_model

STORED = Path(__file__).with_name("stored")


@torch.no_grad()
def test_stored_images_and_models_give_the_logits_that_they_gave():
    data = ImageSet.load(STORED / "images-1.safetensors")
    images, labels = torch.tensor(data.images), torch.tensor(data.labels)
    network = load_model(STORED / "model-1.safetensors")
    features = network.stem(images)[None]
    found = {
        "model": network.classify(features, labels[None], features, 3)[0],
        "sparse": SparseModel.load(STORED / "sparse-1.safetensors").adapt(images, labels)(images),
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
