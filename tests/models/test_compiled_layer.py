"""The compiled layer, against torch's own in float64."""

import copy

import pytest
import torch
from helpers import PRETRAIN, assert_agree, blobs
from torch.nn import functional as F

from shotlab.methods.best.member import Backbone
from shotlab.models.native.compiled_layer import compiled_layer
from shotlab.models.network import PretrainedNetwork, compiled_stages
from shotlab.models.resnet12 import ConvNorm
from shotlab.training.pretrain import PretrainJob

WIDE = {"backbone.widths": [16, 48, 32, 32], "backbone.dropout": 0.0}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "pooled", "shortcut"),
    [
        (3, 32, 16, True, False),
        (3, 64, 11, True, False),
        (32, 128, 10, False, False),
        (64, 64, 9, False, True),
        (32, 32, 2, False, True),
    ],
)
def test_results_gradients_and_statistics_are_torchs(
    monkeypatch, inputs, outputs, side, pooled, shortcut, training, threads
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    module = ConvNorm(inputs, outputs, 3, activate=True).train(training)
    for values in (*module.norm.parameters(), module.norm.running_mean):
        values.data.normal_()
    plain = copy.deepcopy(module).double()
    x = (torch.randn(7, inputs, side, side) + 1).requires_grad_(inputs > 3)

    convolved = plain.conv(x.double())
    expected = plain.finish(F.max_pool2d(convolved, 2) if pooled else convolved, None)
    expected = expected + x if shortcut else expected
    found = compiled_layer(module, x, pooled=pooled, shortcut=shortcut)
    dy, sources = torch.randn_like(found), [x][: inputs > 3]
    assert_agree([found, *module.buffers()], [expected, *plain.buffers()])
    assert_agree(
        torch.autograd.grad(found, [*sources, *module.parameters()], dy),
        torch.autograd.grad(expected, [*sources, *plain.parameters()], dy.double()),
    )


def test_a_compiled_backbone_gives_the_plain_ones_maps():
    backbone, images = Backbone([32, 32, 64, 32]), 255 * torch.rand(5, 20, 20, 3)
    expected = backbone(images)
    backbone.compiled = True
    assert_agree(backbone(images), expected)


def gradient_error(side):
    """The largest error of a ResNet-12's gradients, on a random draw of weights and images."""
    network = PretrainedNetwork(PRETRAIN.changed(WIDE | {"stem_side": 4}))
    plain, images = copy.deepcopy(network).double(), 255 * torch.rand(3, side, side, 3)
    found, expected = compiled_stages(network, images)[1], plain(images.double())
    assert_agree([found], [expected])
    dy = torch.randn_like(found)
    ours, theirs = (
        torch.autograd.grad(y, [*one.stem.parameters(), *one.block.parameters()], dy.to(y))
        for y, one in ((found, network), (expected, plain))
    )
    return max((a - b).norm() / b.norm() for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("side", [32, 21, 40])
def test_a_compiled_resnet12_has_the_plain_ones_features_and_gradients(side):
    """In some draws, rounding takes a value across a ReLU's kink, which changes the gradient."""
    assert any(gradient_error(side) < 1e-4 for _ in range(5))


def test_compiled_pretraining_takes_the_plain_ones_step_without_its_convolutions(validation):
    plain, compiled = (
        PretrainJob(blobs(), validation, PRETRAIN.changed(WIDE | {"compiled": on}), 0)
        for on in (False, True)
    )
    compiled.network.block.second.conv.forward = None
    torch.testing.assert_close(compiled.step(0), plain.step(0), rtol=1e-3, atol=0)
    assert_agree(*([one.network.block.second.conv.weight] for one in (compiled, plain)), 1e-3)


def test_widths_that_cannot_be_compiled_are_refused():
    with pytest.raises(ValueError, match="multiples of 16"):
        PRETRAIN.changed({"compiled": True})
