"""A pretrained model gets the pixels that its own processor gives it, and yields its patches."""

import json
import resource
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from families import FAMILIES, family_model
from photos import photo, timm_model

from shotlab.classifier import Classifier
from shotlab.errors import ShotlabError
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.encoder import unpacked

STORED = Path(__file__).parents[1] / "stored"
QUERIES = [photo(label, 7) for label in range(5)]


def pixels_of(image):
    return torch.tensor(np.array(image))[None].float()


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_model_gets_its_processors_size_and_pixels(tmp_path, family):
    network, processor = family_model(tmp_path, family)
    encoder = hub.pretrained(family, tmp_path, None)
    side = processor(photo(0, 0, (90, 90)), return_tensors="pt").pixel_values.shape[-1]
    assert encoder.resolution == side

    image = photo(0, 0, (side, side))  # We squash where a processor would crop.
    theirs = processor(image, do_resize=False, return_tensors="pt").pixel_values.float()
    torch.testing.assert_close(encoder.normalised(pixels_of(image)), theirs, atol=1e-4, rtol=1e-4)
    expected = network(pixel_values=theirs).pooler_output.flatten(1)
    torch.testing.assert_close(encoder(pixels_of(image)), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("architecture", ["test_resnet", "test_vit"])
def test_a_timm_model_gets_the_pixels_of_timms_own_transform(tmp_path, architecture):
    from timm.data import create_transform, resolve_model_data_config

    encoder = hub.pretrained("timm", timm_model(tmp_path, architecture), None)
    transform = create_transform(**resolve_model_data_config(encoder.network) | {"crop_pct": 1})
    image = photo(0, 0, (encoder.resolution,) * 2)
    torch.testing.assert_close(encoder.normalised(pixels_of(image))[0], transform(image))


def test_a_processor_that_we_cannot_match_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "hub")
    settings = {"image_processor_type": "SuperPointImageProcessor", "do_grayscale": True}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    with pytest.raises(ShotlabError, match="its processor does more than"):
        hub.pretrained("grey", folder, None)


@pytest.mark.parametrize(
    ("family", "first"), [("dinov3", 5), ("registers", 5), ("deit", 2), ("yolos", 1)]
)
@pytest.mark.parametrize("side", [1, 2, 3])
@torch.no_grad()
def test_the_maps_are_the_patches_and_no_other_token(tmp_path, family, first, side):
    family_model(tmp_path, family)
    encoder = hub.pretrained(family, tmp_path, 16 * side)
    tokens = encoder._outputs(encoder.probe()).last_hidden_state
    _, maps = encoder.features_and_maps(encoder.probe())
    assert maps.shape[2:] == (side, side)
    assert torch.equal(maps.flatten(2).mT, tokens[:, first : first + side * side])


@torch.no_grad()
def test_timms_registers_are_no_patches_either(tmp_path):
    import timm
    from timm.models._hub import save_for_hf

    network, more = timm.create_model("test_vit", reg_tokens=4), {"reg_tokens": 4}
    save_for_hf(network, tmp_path, model_args=more, safe_serialization=True)
    encoder = hub.pretrained("registers", tmp_path, 32)
    tokens = encoder.network.forward_features(encoder.normalised(encoder.probe()))
    assert torch.equal(encoder.features_and_maps(encoder.probe())[1].flatten(2).mT, tokens[:, 5:])


@pytest.mark.slow
def test_blue_stays_first_in_a_saved_classifier_and_in_onnx(tmp_path, support, caplog):
    import onnxruntime

    family_model(tmp_path / "hub", "blue_first")
    fitted = Classifier(tmp_path / "hub").fit(support)
    fitted.save(tmp_path / "saved")
    caplog.clear()
    loaded = Classifier.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict_proba(QUERIES), fitted.predict_proba(QUERIES))
    assert not caplog.text
    loaded.export(tmp_path / "saved.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "saved.onnx")
    (found,) = session.run(["probabilities"], {"images": np.stack(QUERIES)})
    np.testing.assert_allclose(found, fitted.predict_proba(QUERIES), atol=1e-2)


def test_a_head_that_was_fitted_to_wrong_pixels_keeps_them_and_says_so(tmp_path, caplog):
    Classifier.load(STORED / "classifier-1.safetensors")
    assert not caplog.text
    expected = json.loads((STORED / "classifier-1-mobilevit.json").read_text())["probabilities"]
    (stored := Classifier.load(STORED / "classifier-1-mobilevit.safetensors")).save(
        tmp_path / "new"
    )
    assert "Fit or train it again" in caplog.text
    for classifier in (stored, Classifier.load(tmp_path / "new")):
        np.testing.assert_allclose(classifier.predict_proba(QUERIES), expected, atol=1e-3)


def test_a_full_temporary_folder_is_named_with_the_way_out_and_left_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))  # Writes stop short, as when full.
    try:
        with pytest.raises(ShotlabError, match=rf"(?s)needs 1 MB.*{tmp_path}.*set TMPDIR"):
            Classifier.load(STORED / "classifier-1.safetensors")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_only_a_model_with_a_hub_models_files_needs_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with unpacked({"weight": np.zeros(1)}) as folder:
        assert folder is None
    with pytest.raises(ShotlabError, match="set TMPDIR"):
        Classifier.load(STORED / "classifier-1.safetensors")
