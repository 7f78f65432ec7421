"""Pre-training by classification: its optimisers, and the classifier on the stem."""

import pytest
import torch
from helpers import PRETRAIN, blobs
from torch.nn import functional as F

from shotlab.models.loading import load_model
from shotlab.models.network import PretrainedNetwork
from shotlab.training.muon import Muon
from shotlab.training.pretrain import PretrainJob

CLASSIFYING = PRETRAIN.changed(
    {
        "objective": "classification",
        "batch_size": 16,
        "classifier_hidden": 8,
        "backbone.dropout": 0.0,
    }
)


def test_muon_takes_the_kernels_on_maps_and_adamw_the_rest_each_at_its_own_rate(validation):
    params = CLASSIFYING.changed(
        {"muon_lr": 0.04, "lr": 0.004, "schedule": "triangle", "steps": 100}
    )
    job = PretrainJob(blobs(), validation, params, 0)
    job.step(1)
    adam, muon = job.optimizers
    assert (type(adam), type(muon)) == (torch.optim.AdamW, Muon)
    names = {weight: name for name, weight in job.model.named_parameters()}
    of_adam, of_muon = ({names[w] for w in one.param_groups[0]["params"]} for one in (adam, muon))
    on_pixels = {f"0.stem.blocks.0.{layer}.conv.weight" for layer in ("first", "shortcut")}
    assert of_muon == {name for name in names.values() if ".conv." in name} - on_pixels
    assert of_adam == set(names.values()) - of_muon
    assert adam.state
    assert muon.state
    assert [one.param_groups[0]["lr"] for one in (adam, muon)] == pytest.approx([0.002, 0.02])


def test_the_stems_loss_changes_the_stems_gradient_by_its_weight_and_not_the_last_blocks(
    validation,
):
    def gradients(weight):
        job = PretrainJob(blobs(), validation, CLASSIFYING.changed({"stem_loss": weight}), 0)
        job.step(0)
        return [
            one.first.conv.weight.grad for one in (job.network.stem.blocks[2], job.network.block)
        ]

    (stem, block), (once, _), (twice, same) = map(gradients, (0.0, 1.0, 2.0))
    assert (once - stem).norm() > 0.1 * stem.norm()
    torch.testing.assert_close(twice - stem, 2 * (once - stem), atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(same, block)


@pytest.mark.parametrize(("size", "side"), [(64, 4), (84, 4), (32, 4), (16, 2)])
def test_a_stored_stem_averages_its_maps_down_to_its_side_and_never_up(tmp_path, size, side):
    network = PretrainedNetwork(PRETRAIN.changed({"stem_side": 4})).eval()
    network.save(tmp_path / "model.safetensors", "", size)
    stem, images = (
        load_model(tmp_path / "model.safetensors").stem,
        255 * torch.rand(2, size, size, 3),
    )
    whole = network.stem.blocks(network.stem.scaled(images))
    torch.testing.assert_close(stem(images), F.adaptive_avg_pool2d(whole, side))
