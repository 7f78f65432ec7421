"""What `--model` takes: the Hub's models, and the pipeline's."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
from helpers import CONTROL, MEMBER, PRETRAIN, SEARCH, blobs
from photos import SIDE, photo, timm_model, transformers_model

from shotlab.classifier import Classifier
from shotlab.classifier.models import model_for
from shotlab.errors import ShotlabError
from shotlab.methods.best.member import Member
from shotlab.methods.best.network import ensemble_of
from shotlab.methods.best.params import BestParams
from shotlab.methods.bsmall.networks import build
from shotlab.methods.bsmall.params import Architecture
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.methods.metadapt.controllers import ControlledNetwork
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import Hardware

QUERIES = [photo(label, number) for number in (8, 9) for label in range(3)]


def task(counts):
    pairs = [(photo(label, n), label) for label, count in enumerate(counts) for n in range(count)]
    return zip(*pairs, strict=True)


@torch.no_grad()
def test_a_transformers_model_gives_its_own_features(tiny):
    from transformers import AutoModel

    images = torch.randint(256, (2, SIDE, SIDE, 3))
    scaled = (images / 255 - torch.tensor([0.5, 0.4, 0.3])) / torch.tensor([0.2, 0.3, 0.4])
    expected = AutoModel.from_pretrained(tiny)(scaled.permute(0, 3, 1, 2)).pooler_output
    torch.testing.assert_close(model_for(tiny, None)(images), expected)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (transformers_model, "Dinov2Model"),
        (transformers_model, "ViTForImageClassification"),
        (timm_model, "test_resnet"),
        (timm_model, "test_vit"),
    ],
)
def test_a_saved_classifier_needs_nothing_else_at_any_resolution(tmp_path, make, kind):
    fitted = Classifier(make(tmp_path / "hub", kind), resolution=48).fit(*task([2, 2, 2]))
    fitted.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "hub")
    loaded = Classifier.load(tmp_path / "saved")
    assert loaded.resolution == 48
    assert loaded.predict(QUERIES).tolist() == [0, 1, 2] * 2
    np.testing.assert_array_equal(loaded.predict_proba(QUERIES), fitted.predict_proba(QUERIES))


def test_a_resolution_that_would_drop_an_edge_is_refused(tiny, tmp_path):
    with pytest.raises(ShotlabError, match="Use 32 or 40"):
        model_for(tiny, 36)
    with pytest.raises(ShotlabError, match="Use 32 or 48"):
        model_for(timm_model(tmp_path, "test_vit"), 36)
    with pytest.raises(ShotlabError, match="16 to"):
        model_for(tiny, 0)


def test_weights_that_do_not_fit_their_configuration_are_refused(tiny, tmp_path):
    config = shutil.copytree(tiny, tmp_path / "hub") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    with pytest.raises(ShotlabError, match="does not work as an image model"):
        model_for(config.parent, None)


def test_a_model_that_masks_patches_at_random_is_refused(tmp_path):
    with pytest.raises(ShotlabError, match="from one pass to the next"):
        model_for(transformers_model(tmp_path, "ViTMAEModel"), None)


def test_with_no_network_a_cached_model_works_and_the_message_says_how_to_supply_another(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ShotlabError, match=r"hf download lab/tiny --local-dir.*--model FOLDER"):
        model_for("lab/tiny", None)
    cached, commit = tmp_path / "models--lab--tiny", "0" * 40
    shutil.copytree(tiny, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    assert model_for("lab/tiny", None).resolution == SIDE


@pytest.mark.parametrize("name", ["parts", "models/parts.safetensors", "./a/b", "a/b/c"])
def test_a_mistyped_path_is_not_sought_on_the_hub(name):
    with pytest.raises(ShotlabError, match="There is no model at"):
        model_for(name, None)


def in_project(tmp_path, network):
    blobs(size=16).save(tmp_path / "data" / "val.safetensors", dataset="blobs", fingerprint="f")
    network.save(path := tmp_path / "seed-0" / "stage" / "model.safetensors", "f")
    return path


def ensemble():
    params = BestParams(members=["a"], views=["whole", "zoomed", "up_left"])
    return ensemble_of({"a": Member(MEMBER)}, params, blobs(size=16), Hardware())


@pytest.mark.parametrize(
    "make",
    [lambda: PretrainedNetwork(PRETRAIN), lambda: SearchedNetwork(PRETRAIN, SEARCH), ensemble],
)
def test_a_fixed_network_takes_any_support_at_the_size_of_its_data(tmp_path, make):
    path = in_project(tmp_path, make())
    Classifier(path).fit(*task([2, 5, 3])).save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "data")
    loaded = Classifier.load(tmp_path / "saved")
    assert (loaded.resolution, loaded.predict(QUERIES).tolist()) == (16, [0, 1, 2] * 2)
    with pytest.raises(ShotlabError, match="--resolution"):
        model_for(path, None)


def test_controllers_take_their_way_and_shots_alone_and_name_the_alternative(tmp_path):
    network = ControlledNetwork(
        PRETRAIN.changed({"head": "prototypes", "normalise": True}), SEARCH, CONTROL
    )
    classifier = Classifier([path := in_project(tmp_path, network)])
    images, labels = task([1, 1, 1])
    assert classifier.fit(images[::-1], labels[::-1]).predict(images).tolist() == [0, 1, 2]
    for counts in ([2, 2], [3, 3, 3], [1, 2, 2]):
        with pytest.raises(ShotlabError, match=r"(?s)3 classes of 1 or 2 images.*`search`"):
            classifier.fit(*task(counts))
    with pytest.raises(ShotlabError, match=f"(?s)^{path} adapts.*predict --support"):
        classifier.save(tmp_path / "saved")


def test_a_sparse_model_adapts_inductively_and_takes_its_way_alone(tmp_path):
    architecture = Architecture(kind="conv4", width=8, outputs=3, size=SIDE)
    SparseModel.of(build(architecture), architecture, 10, 0.1).save(tmp_path / "sparse", "f")
    classifier = Classifier(tmp_path / "sparse").fit(*task([3, 3, 4]))
    assert classifier.predict(QUERIES).tolist() == [0, 1, 2] * 2
    alone, together = classifier.predict_proba(QUERIES[0]), classifier.predict_proba(QUERIES)
    np.testing.assert_allclose(alone[0], together[0], atol=1e-5)
    with pytest.raises(ShotlabError, match=r"(?s)trained for 3 classes.*default model"):
        classifier.fit(*task([3, 3]))
    assert classifier.fit(*task([170] * 3)).predict(QUERIES).tolist() == [0, 1, 2] * 2
