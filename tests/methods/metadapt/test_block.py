import pytest
import torch
from helpers import PRETRAIN, SEARCH
from torch.nn import functional as F

from shotlab.methods.metadapt.block import copy_path, residual_path, warm_start
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import EDGES
from shotlab.models.dropblock import DropBlock
from shotlab.models.network import PretrainedNetwork
from shotlab.models.resnet12 import activate_and_pool


def block_of(**changes):
    return SearchedNetwork(PRETRAIN, SEARCH.changed(changes)).block.eval()


def count(*modules):
    return sum(weight.numel() for module in modules for weight in module.parameters())


def test_full_width_networks_have_the_known_number_of_parameters():
    full = PRETRAIN.changed({"backbone.widths": [64, 160, 320, 640]})
    with torch.device("meta"):
        resnet, searched = PretrainedNetwork(full), SearchedNetwork(full, SEARCH)
    assert count(resnet.stem, resnet.block) == 12_424_320
    assert count(searched.stem, searched.block) / 12_424_320 == pytest.approx(10.5, abs=0.05)


def test_one_path_through_the_block_is_the_residual_block(pretrained):
    block, x = block_of(), torch.randn(5, 6, 4, 4)
    copy_path(block, pretrained.block)
    torch.testing.assert_close(block(x, residual_path(block)[None]), pretrained.block(x))


def test_the_block_is_equations_1_and_2_written_plainly():
    block, x = block_of(), torch.randn(3, 6, 4, 4)
    block.alpha.data.normal_()
    nodes = [x, 0, 0, 0]
    for (source, target), edge, alpha in zip(EDGES, block.edges, block.alpha, strict=True):
        for name, share in zip(block.names, alpha.exp() / alpha.exp().sum(), strict=True):
            if name != "zero":
                nodes[target] = nodes[target] + share * edge.operations[name](nodes[source])
    assert len(block.names) == 9
    torch.testing.assert_close(block(x), F.max_pool2d(F.leaky_relu(nodes[3], 0.1), 2))


def test_operations_without_weights_pad_the_channels_with_zeros():
    operations, x = block_of().edges[0].operations, torch.randn(2, 6, 4, 4)
    assert torch.equal(operations["skip"](x)[:, :6], x)
    for name in ("skip", "mean3", "max3"):
        assert torch.equal(operations[name](x)[:, 6:], torch.zeros(2, 2, 4, 4))


def test_each_episode_in_a_batch_has_its_own_alpha():
    block, x, weights = block_of(), torch.randn(3, 4, 6, 4, 4), torch.randn(3, 6, 9).softmax(2)
    alone = [block(x[n], weights[n : n + 1]) for n in range(3)]
    torch.testing.assert_close(block(x, weights), torch.stack(alone))


def test_a_warm_start_makes_up_for_a_transferred_alpha_that_shuns_its_path(pretrained):
    block, x = block_of().eval(), pretrained.stem(torch.randint(256, (20, 32, 32, 3)))
    with torch.no_grad():
        block.alpha.copy_(-2 * residual_path(block))
        block.alpha[:, block.names.index("zero")] = 2.0
        block.alpha[:, block.names.index("skip")] = -10.0
    warm_start(block, pretrained.block)
    assert (block(x) - pretrained.block(x)).norm() < 0.1 * pretrained.block(x).norm()


@pytest.mark.parametrize(
    "changes",
    [
        {"warm_bias": 3.0},
        {"warm_bias": 0.1, "block.mixing": "gumbel"},
        {"block.operations": ["zero", "max3", "conv1", "conv5", "conv3+", "conv3"]},
    ],
    ids=["biased", "gumbel", "uniform without skip"],
)
def test_a_warm_start_is_close_to_the_residual_block(pretrained, changes):
    def distance(warm):
        network = SearchedNetwork(PRETRAIN, SEARCH.changed({"warm_start": warm, **changes}))
        network.start_from(pretrained)
        return (network.eval().block(x) - expected).norm() / expected.norm()

    x = pretrained.stem(torch.randint(256, (20, 32, 32, 3)))
    expected = pretrained.block(x)
    assert distance(warm=True) < 0.25 < 0.5 < distance(warm=False)


def test_s_metadapt_samples_operations_at_their_softmax_rate():
    block = block_of(block={"mixing": "gumbel"})
    block.temperature.fill_(0.01)
    alpha = torch.randn(9)
    draws = block.mixing_weights(alpha.expand(20_000, -1), sample=True)
    assert draws.amax(1).mean() > 0.98
    torch.testing.assert_close(draws.mean(0), alpha.softmax(0), atol=0.015, rtol=0)


def test_s_metadapt_tests_with_each_edges_top_operation_alone():
    block, x = block_of(block={"mixing": "gumbel"}), torch.randn(3, 6, 4, 4)
    block.alpha.data.normal_()
    top = F.one_hot(block.alpha.argmax(1), 9).float()[None]
    # Weights that need a gradient take the path that computes every operation.
    torch.testing.assert_close(block(x), block(x, top.requires_grad_()))


def test_pooling_before_the_activation_changes_nothing():
    x = torch.randn(2, 3, 5, 5)
    assert torch.equal(activate_and_pool(x), F.max_pool2d(F.leaky_relu(x, 0.1), 2))


def test_dropblock_ramps_up_and_drops_whole_squares():
    drop, x = DropBlock(0.1, size=2, ramp=4), torch.ones(400, 8, 8, 8)
    outputs = [drop(x) for _ in range(6)]
    shares = [(output == 0).float().mean().item() for output in outputs]
    assert shares == pytest.approx([0.025, 0.05, 0.075, 0.1, 0.1, 0.1], rel=0.08)
    assert outputs[-1].mean() == pytest.approx(1, abs=1e-4)
    dropped = (outputs[-1] == 0).float()
    squares = (F.avg_pool2d(dropped, 2, 1) == 1).float()
    assert torch.equal(F.max_pool2d(F.pad(squares, [1] * 4), 2, 1), dropped)
    assert drop.eval()(x) is x
