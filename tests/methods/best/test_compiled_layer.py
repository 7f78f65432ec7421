"""The compiled layer, against torch's own in float64."""

import copy

import pytest
import torch
from torch.nn import functional as F

from shotlab.methods.best.compiled_layer import compiled_layer
from shotlab.methods.best.member import Backbone
from shotlab.models.resnet12 import ConvNorm


def assert_agree(found, expected, share=1e-4):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).double().norm() <= share * theirs.double().norm()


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
