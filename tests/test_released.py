"""What users stored or wrote with an earlier release. The files in stored/ never change."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from projects import ROOT, dvc_stages, new_project

from shotlab.bsmall.export import SparseModel
from shotlab.data.imageset import ImageSet
from shotlab.pipeline.checks import load_project
from shotlab.plugins.loading import network_class

STORED = Path(__file__).with_name("stored")


@torch.no_grad()
def test_stored_images_and_models_give_the_logits_that_they_gave():
    data = ImageSet.load(STORED / "images-1.safetensors")
    images, labels = torch.tensor(data.images), torch.tensor(data.labels)
    network = network_class(path := STORED / "model-1.safetensors").load(path)
    features = network.stem(images)[None]
    found = {
        "model": network.classify(features, labels[None], features, 3)[0],
        "sparse": SparseModel.load(STORED / "sparse-1.safetensors").adapt(images, labels)(images),
    }
    for name, logits in json.loads((STORED / "logits.json").read_text()).items():
        torch.testing.assert_close(found[name], torch.tensor(logits), rtol=1e-3, atol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("kind", ["plugin", "best"])
def test_the_models_that_version_2_added_give_the_logits_that_they_gave(kind):
    data = ImageSet.load(STORED / "images-1.safetensors")
    images, labels = torch.tensor(data.images), torch.tensor(data.labels)
    network = network_class(path := STORED / f"model-2-{kind}.safetensors").load(path)
    features, classify = network.stem(images)[None], getattr(network, "classify", network.head)
    logits = torch.tensor(json.loads((STORED / "logits-2.json").read_text())[kind])
    found = classify(features, labels[None], features, 3)[0]
    torch.testing.assert_close(found, logits, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("pipeline", [STORED / "dvc-1.yaml", ROOT / "dvc.yaml"])
def test_earlier_parameters_keep_their_stages_with_the_earlier_dvc_yaml_and_with_todays(
    tmp_path, pipeline
):
    new_project(tmp_path, dvc=True)
    shutil.copy(STORED / "params-1.yaml", tmp_path / "params.yaml")
    load_project(tmp_path / "params.yaml")
    shutil.copy(pipeline, tmp_path / "dvc.yaml")
    stages = dvc_stages(tmp_path)
    assert len(stages) == 30
    for name, _, dependencies, _ in stages:
        code = [path for path in dependencies if not path.startswith(("artifacts", "results"))]
        assert [path for path in code if not (tmp_path / path).exists()] == [], name
