"""The block, with its shared work and merged kernels, against one operation at a time."""

import copy
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.autograd import gradcheck, gradgradcheck
from torch.func import vmap
from torch.nn import functional as F

from shotlab.methods.metadapt import small_maps
from shotlab.methods.metadapt.block import AdaptiveBlock
from shotlab.methods.metadapt.frozen import frozen
from shotlab.methods.metadapt.params import EDGES, BlockParams
from shotlab.methods.metadapt.small_maps import LEAST_IMAGES, SmallMaps
from shotlab.training.seeding import seeded


@pytest.fixture(autouse=True)
def narrow_blocks_take_the_fast_path(monkeypatch):
    monkeypatch.setattr(small_maps, "LEAST_CHANNELS", 4)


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
    block = AdaptiveBlock(4, 6, BlockParams(**changes), nn.Identity()).double()
    for name, value in block.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5, 1.5) if name.endswith(("weight", "var")) else value.normal_()
    return block


def inputs(episodes, block, side=4):
    x = torch.randn(2, LEAST_IMAGES // 2, 4, side, side).double()
    return x, torch.randn(episodes, 6, len(block.names)).double().softmax(2).requires_grad_()


@pytest.mark.parametrize("size", [1, 3, 5])
def test_a_convolution_of_small_maps_is_exact_and_keeps_five_digits_in_float32(size):
    conv = nn.Conv2d(8, 6, size, padding=size // 2, bias=False).double()
    x = torch.randn(LEAST_IMAGES, 8, 4, 4).double()
    expected = conv(x)
    torch.testing.assert_close(SmallMaps(x).through(conv), expected, rtol=0, atol=1e-12)
    assert (SmallMaps(x.float()).through(conv.float()) - expected).norm() < 1e-5 * expected.norm()


def convolved(x, weight):
    return SmallMaps(x).through(SimpleNamespace(weight=weight, kernel_size=weight.shape[2:]))


@pytest.mark.parametrize("size", [3, 5])
def test_a_convolution_of_small_maps_has_the_numerical_derivatives_in_every_mode(size):
    x, weight = torch.randn(LEAST_IMAGES, 2, 4, 4), torch.randn(3, 2, size, size)
    both = [one.double().requires_grad_() for one in (x, weight)]
    assert gradcheck(convolved, both, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(convolved, both, fast_mode=True)


@pytest.mark.parametrize("shared", [True, False])
def test_a_convolution_of_small_maps_has_the_plain_gradients_after_vmap(shared):
    xs, weights = torch.randn(2, LEAST_IMAGES, 2, 4, 4), torch.randn(2, 3, 2, 3, 3)
    both = [one.double().requires_grad_() for one in (xs, weights[0] if shared else weights)]
    found = [
        torch.autograd.grad(vmap(convolve, (0, None if shared else 0))(*both).sin().sum(), both)
        for convolve in (convolved, partial(F.conv2d, padding=1))
    ]
    torch.testing.assert_close(*found)


def test_bfloat16_and_other_sizes_take_the_plain_convolution():
    x = torch.randn(LEAST_IMAGES, 8, 4, 4)
    assert [SmallMaps.suit(one) for one in (x, x.bfloat16(), x[..., :3])] == [True, False, False]
    assert not SmallMaps.suit(x[:, :3])
    with torch.autocast("cpu", torch.bfloat16):
        assert not SmallMaps.suit(x)


@pytest.mark.parametrize(("episodes", "side"), [(1, 4), (2, 4), (1, 2)])
def test_training_has_the_plain_outputs_gradients_and_statistics(episodes, side):
    block = block_of()
    (x, weights), found = inputs(episodes, block, side), []
    for one, forward in ((copy.deepcopy(block), AdaptiveBlock.forward), (block, plain)):
        output = forward(one, x, weights)
        gradients = torch.autograd.grad(output.square().sum(), [weights, *one.edges.parameters()])
        found.append((output, gradients, one.state_dict()))
    torch.testing.assert_close(*found, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("episodes", [1, 2])
@pytest.mark.parametrize(
    "changes", [{}, {"operations": ["zero", "conv1"]}, {"operations": ["max3", "conv5+"]}]
)
def test_a_trained_block_has_the_plain_outputs_and_gradient_in_alpha(episodes, changes):
    block = block_of(**changes).eval().requires_grad_(False)
    x, weights = inputs(episodes, block)
    outputs = block(x, weights), plain(block, x, weights)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), weights) for one in outputs)
    )


@pytest.mark.parametrize(
    "changes",
    [{}, {"operations": ["conv1", "conv3", "noise", "conv5+"]}, {"operations": ["skip", "conv1"]}],
)
@torch.no_grad()
def test_a_frozen_block_has_the_plain_outputs_as_alpha_changes(changes):
    block = block_of(**changes).eval()
    fast, (x, weights) = frozen(block), inputs(2, block)
    for some in (weights[:1], weights[:1], weights[1:], weights):
        with seeded(0):
            expected = plain(block, x, some)
        with seeded(0):
            torch.testing.assert_close(fast(x, some), expected)


def test_a_frozen_block_has_the_plain_gradient_in_alpha():
    block = block_of().eval().requires_grad_(False)
    x, weights = inputs(1, block)
    outputs = frozen(block)(x, weights), plain(block, x, weights)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), weights) for one in outputs))


@torch.no_grad()
def test_a_block_can_be_exported():
    block = block_of(operations=["skip", "conv3"]).eval()
    x = inputs(1, block)[0][0]
    torch.testing.assert_close(torch.export.export(block, (x,)).module()(x), block(x))


def test_an_operation_is_as_loud_as_its_gain_and_its_weight_make_it():
    block = block_of(operations=["zero", "conv3", "conv5"]).eval()
    before = block.output_shares(x := inputs(1, block)[0][0])
    for weight in block.edges[-1].operations["conv5"].norm.parameters():
        weight.data *= 3
    shares = block.output_shares(x)
    assert (shares.sum(), shares[:, 0].sum()) == (pytest.approx(1), 0)
    torch.testing.assert_close(shares[-1, 2] / shares[-1, 1], 3 * before[-1, 2] / before[-1, 1])
