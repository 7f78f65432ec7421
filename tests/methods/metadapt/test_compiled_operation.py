"""The block's compiled operations, against torch's own in float64."""

import copy

import pytest
import torch
from helpers import PRETRAIN, SEARCH, assert_agree, blobs
from torch import nn
from torch.nn import functional as F

from shotlab.methods.metadapt import edge
from shotlab.methods.metadapt.block import AdaptiveBlock
from shotlab.methods.metadapt.compiled_operation import compiled_operation
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.methods.metadapt.params import BlockParams
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.loading import load_model
from shotlab.models.network import PretrainedNetwork
from shotlab.models.resnet12 import SLOPE


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("images", "inputs", "outputs", "size", "slope"),
    [
        (7, 48, 48, 0, 1),
        (1, 16, 48, 1, 1),
        (13, 48, 16, 3, SLOPE),
        (6, 32, 96, 3, 1),
        (11, 96, 64, 5, SLOPE),
        (2, 16, 48, 5, 1),
    ],
)
def test_results_gradients_and_statistics_are_torchs(
    monkeypatch, images, inputs, outputs, size, slope, training, threads
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(outputs).train(training)
    for values in (*norm.parameters(), norm.running_mean):
        values.data.normal_()
    plain = copy.deepcopy(norm).double()
    x, share = (torch.randn(images, inputs, 4, 4) + 1).requires_grad_(), torch.tensor(0.3)
    kernel = (torch.randn(outputs, inputs, size, size) / inputs).requires_grad_() if size else None
    given = [x, share.requires_grad_(), *([kernel] if size else [])]

    convolved = F.conv2d(x.double(), kernel.double(), padding=size // 2) if size else x.double()
    expected = share * F.leaky_relu(plain(convolved), slope)
    found = compiled_operation(x, kernel, norm, share, slope)
    # Rounding may take a value that is near the ReLU's kink across it.
    direction = torch.randn_like(found) * (expected.abs() > 1e-4)

    def outcome(y, module):
        gradients = torch.autograd.grad(y, [*given, *module.parameters()], direction.to(y.dtype))
        return y, *gradients, *module.buffers()

    assert_agree(outcome(found, norm), outcome(expected, plain))


@pytest.mark.parametrize("episodes", [1, 2])
@pytest.mark.parametrize("learning", [True, False])
def test_a_compiled_block_has_the_plain_ones_output_and_gradients(episodes, learning):
    torch.manual_seed(0)
    block = AdaptiveBlock(16, 48, BlockParams(), nn.Identity())
    block.train(learning).requires_grad_(learning)
    plain, block.compiled = copy.deepcopy(block).double(), True
    x, alpha = torch.randn(episodes, 5, 16, 4, 4), torch.randn(episodes, 6, 9, requires_grad=True)

    def outcome(module, dtype):
        y = module(x.to(dtype), alpha.softmax(2).to(dtype))
        weights = [w for w in module.edges.parameters() if w.requires_grad and w.ndim == 4]
        return y, *torch.autograd.grad(y.square().sum(), [alpha, *weights])

    assert_agree(outcome(block, torch.float32), outcome(plain, torch.float64), 1e-3)


def test_a_compiled_search_takes_the_plain_ones_step_and_its_model_needs_no_compiler(
    monkeypatch, validation, tmp_path
):
    pretrained = PretrainedNetwork(PRETRAIN.changed({"backbone.widths": [4, 4, 16, 16]}))
    features = StemFeatures(pretrained, blobs(), validation, 1, tmp_path / "cache.npy")
    calls = []
    monkeypatch.setattr(
        edge, "compiled_operation", lambda *given: calls.append(0) or compiled_operation(*given)
    )
    plain, compiled = (
        SearchJob(features, SEARCH.changed({"compiled": one}), 0) for one in (False, True)
    )
    plain.step(0)
    assert not calls
    compiled.step(0)
    assert calls
    assert_agree([compiled.alpha.grad], [plain.alpha.grad], 0.02)

    compiled.network.save(tmp_path / "model", "fingerprint")
    calls.clear()
    load_model(tmp_path / "model")(torch.zeros(2, 32, 32, 3))
    assert not calls


def test_other_widths_and_second_derivatives_are_refused():
    with pytest.raises(ValueError, match="multiples of 16"):
        compiled_operation(torch.randn(2, 24, 4, 4), None, nn.BatchNorm2d(24), None)
    x = torch.randn(2, 16, 4, 4, requires_grad=True)
    y = compiled_operation(x, None, nn.BatchNorm2d(16), None)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(y.sum(), x, create_graph=True)
