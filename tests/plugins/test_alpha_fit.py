import pytest
import torch
from helpers import CONTROL, PRETRAIN, SEARCH
from torch.nn import functional as F

from shotlab.methods.plugins.controllers import PluginControl, PluginControlled


def fitted(search=SEARCH, **options):
    control = PluginControl(
        **CONTROL.model_dump(), use="shotlab.plugins.alpha_fit.AlphaFit", options=options
    )
    return PluginControlled(PRETRAIN, search, control).eval().double()


def task(counts, episodes=1):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts)).repeat(episodes, 1)
    return torch.randn(*labels.shape, 6, 4, 4).double(), labels, len(counts)


def test_the_held_out_loss_is_that_of_leaving_each_image_out_in_turn():
    network, (support, labels, way) = fitted(), task([3, 1, 4])
    fit, weights = network.controllers, network.block.alpha.softmax(1)[None]
    points = network.block(support, weights)[0].mean((2, 3))
    points, expected = F.normalize(points - points.mean(0)), 0
    for left_out in (0, 1, 2, 4, 5, 6, 7):  # Image 3 is alone in its class.
        kept = torch.arange(8) != left_out
        means = torch.stack([points[kept & (labels[0] == name)].mean(0) for name in range(way)])
        logits = fit.scale * F.normalize(means) @ points[left_out]
        expected += F.cross_entropy(logits, labels[0, left_out])
    found = fit.held_out_loss(network.block, weights, support, labels, way)
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize("counts", [[1, 1, 1], [3, 3, 3], [1, 7, 2]])
def test_a_small_step_lowers_that_loss_whatever_the_order_and_the_other_episodes(counts):
    network, (support, labels, way) = fitted(size=0.01), task(counts, episodes=2)
    _, weights = network.adapt(support, labels, way)
    before, after = (
        network.controllers.held_out_loss(network.block, one, support, labels, way)
        for one in (network.block.alpha.softmax(1)[None], weights)
    )
    assert after < before
    order, names = torch.randperm(sum(counts)), torch.randperm(way)
    _, alone = network.adapt(support[:1, order], names[labels[:1, order]], way)
    torch.testing.assert_close(alone, weights[:1])


def test_a_block_that_samples_its_operations_still_takes_one_an_edge():
    _, weights = fitted(SEARCH.changed({"block.mixing": "gumbel"})).adapt(*task([2, 2, 2]))
    assert weights.amax(2).eq(1).all()


def test_the_queries_loss_reaches_the_step_sizes():
    network, (support, labels, way) = fitted(), task([2, 2, 2])
    query = torch.randn_like(support)

    def loss():
        return F.cross_entropy(network.classify(support, labels, query, way).mT, labels)

    sizes = network.controllers.sizes
    (gradient,) = torch.autograd.grad(loss(), sizes)
    direction, before = torch.randn_like(sizes), loss().item()
    sizes.data += 1e-5 * direction
    slope = (gradient * direction).sum().item()
    assert slope != 0
    assert (loss().item() - before) / 1e-5 == pytest.approx(slope, rel=0.05)
