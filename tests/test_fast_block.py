"""The block's fast paths, against one operation at a time."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from shotlab.metadapt.block import toom_cook
from shotlab.metadapt.block.dag import AdaptiveBlock
from shotlab.metadapt.block.params import EDGES, BlockParams


def plain(block, x, weights):
    """Equations 1 and 2, for (episodes, images, ...) features."""
    nodes = [x, 0, 0, 0]
    for number, (source, target) in enumerate(EDGES):
        for name, shares in zip(block.names, weights[:, number].T, strict=True):
            if name != "zero":
                output = block.edges[number].operations[name](nodes[source].flatten(0, 1))
                mixed = shares.view(-1, 1, 1, 1, 1) * output.unflatten(0, x.shape[:2])
                nodes[target] = nodes[target] + mixed
    return F.max_pool2d(F.leaky_relu(nodes[3].flatten(0, 1), 0.1), 2).unflatten(0, x.shape[:2])


def block_of(**changes):
    block = AdaptiveBlock(
        toom_cook.MIN_CHANNELS, 36, BlockParams(**changes), nn.Identity()
    ).double()
    for name, value in block.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5, 1.5) if name.endswith(("weight", "var")) else value.normal_()
    return block


def inputs(episodes, block, side=4):
    x = torch.randn(2, 3, toom_cook.MIN_CHANNELS, side, side).double()
    assert toom_cook.pays(x)
    return x, torch.randn(episodes, 6, len(block.names)).double().softmax(2).requires_grad_()


@pytest.mark.parametrize("side", range(1, toom_cook.MAX_SIDE + 1))
@pytest.mark.parametrize("size", [3, 5])
def test_toom_cook_keeps_five_digits_in_float32(side, size):
    x, weight = torch.randn(9, 40, side, side).relu(), torch.randn(24, 40, size, size)
    fast = toom_cook.ToomCook.of(side, size, x.dtype)
    exact = F.conv2d(x.double(), weight.double(), padding=size // 2)
    assert (fast.convolve(fast.maps(x), fast.kernel(weight)) - exact).norm() < 1e-5 * exact.norm()


@pytest.mark.parametrize("episodes", [1, 2])
def test_training_has_the_plain_outputs_gradients_and_statistics(episodes):
    block = block_of()
    (x, weights), found = inputs(episodes, block), []
    for one, forward in ((copy.deepcopy(block), AdaptiveBlock.forward), (block, plain)):
        output = forward(one, x, weights)
        gradients = torch.autograd.grad(output.square().sum(), [weights, *one.edges.parameters()])
        found.append((output, gradients, one.state_dict()))
    torch.testing.assert_close(*found, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("episodes", [1, 2])
@pytest.mark.parametrize(
    "changes", [{}, {"operations": ["zero", "conv1"]}, {"operations": ["max3", "conv5+"]}]
)
def test_folded_edges_have_the_plain_outputs_and_gradient_in_alpha(episodes, changes):
    block = block_of(**changes).eval().requires_grad_(False)
    x, weights = inputs(episodes, block)
    outputs = block(x, weights), plain(block, x, weights)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), weights) for one in outputs)
    )


@torch.no_grad()
def test_folded_edges_follow_new_weights_and_new_statistics():
    block = block_of().eval()
    x, weights = inputs(1, block)
    for change in (
        block.eval,
        lambda: block.load_state_dict(block_of().state_dict()),
        lambda: block.train()(x),
    ):
        change()
        torch.testing.assert_close(block.eval()(x, weights), plain(block, x, weights))


@torch.no_grad()
def test_a_block_that_takes_the_fast_path_can_be_exported():
    block = block_of(operations=["skip", "conv3"]).eval()
    x = inputs(1, block)[0][0]
    torch.testing.assert_close(torch.export.export(block, (x,)).module()(x), block(x))
