"""The meta-gradient and the variational layers, against plain references in float64."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from shotlab.methods.bsmall.learners import NoisyLearner
from shotlab.methods.bsmall.maml import MetaLearner, Tasks
from shotlab.methods.bsmall.params import DropoutParams
from shotlab.methods.bsmall.variational import (
    Variational,
    kl_of_weight,
    log_alpha,
    make_variational,
    total_kl,
)
from shotlab.models.conv4 import Conv4
from shotlab.training.seeding import seeded


def regression():
    model = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1)).double()
    return model, F.mse_loss, Tasks(*(torch.randn(3, 4, n).double() for n in (2, 1, 2, 1)))


def classification():
    images, labels = 255 * torch.rand(2, 2, 4, 16, 16, 3).double(), torch.arange(2).repeat(2, 2)
    return Conv4(2, 16, 2).double(), F.cross_entropy, Tasks(images[0], labels, images[1], labels)


def meta_gradient(learner, tasks, kl_weight=0.0):
    """Under the same noise at every call."""
    with seeded(1):
        loss, _ = learner.meta_loss(tasks, kl_weight)
    slopes = torch.autograd.grad(loss, list(learner.model.parameters()))
    return loss.item(), torch.cat([slope.flatten() for slope in slopes])


@pytest.mark.parametrize("kl_weight", [0.0, 0.01], ids=["maml", "bsmall"])
@pytest.mark.parametrize(
    ("problem", "batched"), [(regression, False), (regression, True), (classification, False)]
)
def test_the_meta_gradient_agrees_with_finite_differences(problem, batched, kl_weight):
    model, criterion, tasks = problem()
    if kl_weight:
        make_variational(model, log_sigma=-3.0)
    exact, rough = (
        MetaLearner(model, criterion, 2, 0.1, first_order, batched) for first_order in (False, True)
    )
    gradient, first_order = (meta_gradient(one, tasks, kl_weight)[1] for one in (exact, rough))
    start = parameters_to_vector(model.parameters()).detach()

    def loss_at(point):
        vector_to_parameters(point, model.parameters())
        return meta_gradient(exact, tasks, kl_weight)[0]

    for direction in torch.randn(3, len(start)).double():
        slope = (loss_at(start + 1e-7 * direction) - loss_at(start - 1e-7 * direction)) / 2e-7
        assert (gradient @ direction).item() == pytest.approx(slope, rel=1e-5)
    assert (gradient - first_order).norm() > 0.05 * gradient.norm()


def test_bsmall_adapts_theta_and_log_sigma_on_the_loss_with_its_kl():
    model, criterion, tasks = regression()
    make_variational(model, log_sigma=-3.0)
    one, adapted = Tasks(*(part[:1] for part in tasks)), copy.deepcopy(model)

    def bound(inputs, targets):
        return criterion(adapted(inputs), targets) + 0.1 * total_kl(
            dict(adapted.named_parameters())
        )

    with seeded(1):
        bound(one.support[0], one.support_targets[0]).backward()
        torch.optim.SGD(adapted.parameters(), 0.1).step()
        expected = bound(one.query[0], one.query_targets[0]).item()
    found, _ = meta_gradient(MetaLearner(model, criterion, 1, 0.1), one, 0.1)
    assert found == pytest.approx(expected, rel=1e-9)


def test_the_first_order_gradient_is_the_queries_gradient_after_plain_sgd():
    model, criterion, tasks = regression()
    expected = []
    for support, targets, query, truth in zip(*tasks, strict=True):
        adapted = copy.deepcopy(model)
        sgd = torch.optim.SGD(adapted.parameters(), 0.1)
        for _ in range(2):
            sgd.zero_grad()
            criterion(adapted(support), targets).backward()
            sgd.step()
        slopes = torch.autograd.grad(criterion(adapted(query), truth), list(adapted.parameters()))
        expected.append(parameters_to_vector(slopes))
    _, gradient = meta_gradient(MetaLearner(model, criterion, 2, 0.1, first_order=True), tasks)
    torch.testing.assert_close(gradient, torch.stack(expected).mean(0))


def test_tasks_in_one_batch_give_the_gradient_of_tasks_one_by_one():
    model, criterion, tasks = regression()
    one_by_one, batched = (
        meta_gradient(MetaLearner(model, criterion, 2, 0.1, batched=batched), tasks)[1]
        for batched in (False, True)
    )
    torch.testing.assert_close(batched, one_by_one)


def test_a_module_with_running_statistics_can_be_meta_trained():
    model = nn.Sequential(nn.Linear(2, 5), nn.BatchNorm1d(5), nn.Linear(5, 1)).double()
    _, criterion, tasks = regression()
    _, gradient = meta_gradient(MetaLearner(model, criterion, 1, 0.1), tasks)
    assert gradient.isfinite().all()
    assert gradient.any()


def test_the_kl_agrees_with_a_monte_carlo_estimate_up_to_its_constant():
    rates = torch.linspace(-8, 8, 17).double()
    noise = torch.randn(400_000).double()
    # E[log q(w) - log p(w)] for q = N(1, α) and p ∝ 1 / |w|
    posteriors = [torch.distributions.Normal(1.0, (rate / 2).exp()) for rate in rates]
    samples = [(q, 1 + q.scale * noise) for q in posteriors]
    estimates = torch.stack([(q.log_prob(w) + w.abs().log()).mean() for q, w in samples])
    offsets = kl_of_weight(rates) - estimates
    assert (offsets - offsets.mean()).abs().max() < 0.02
    assert kl_of_weight(torch.tensor(30.0)) == pytest.approx(0, abs=1e-6)


def test_the_total_kl_covers_every_weight_and_no_bias():
    model, *_ = regression()
    make_variational(model, log_sigma=-1.0)
    for layer in (model[0], model[2]):
        nn.init.constant_(layer.weight, -math.exp(-2))
    total = total_kl(dict(model.named_parameters()))
    assert total.item() == pytest.approx(15 * kl_of_weight(torch.tensor(2.0)).item(), rel=1e-5)


def test_log_alpha_is_clamped_and_a_zero_weight_has_a_gradient():
    theta = torch.tensor([0.0, 1e3], requires_grad=True)
    rates = log_alpha(theta, torch.tensor(-2.0))
    assert rates.tolist() == [10, -10]
    assert torch.autograd.grad(rates.sum(), theta)[0].isfinite().all()


@pytest.mark.parametrize(
    ("plain", "shape"),
    [(lambda: nn.Linear(4, 3), (4,)), (lambda: nn.Conv2d(2, 2, 3, 2, padding=1), (2, 4, 4))],
    ids=["linear", "convolution"],
)
@torch.no_grad()
def test_local_reparameterisation_has_the_mean_and_variance_of_sampled_weights(plain, shape):
    plain, x, draws = plain(), torch.randn(1, *shape), 40_000
    layer = Variational(copy.deepcopy(plain), 0.0)
    layer.log_sigma.uniform_(-2, 0)
    weights = layer.weight + layer.log_sigma.exp() * torch.randn(draws, *layer.weight.shape)
    sampled = torch.vmap(lambda w: torch.func.functional_call(plain, {"weight": w}, x)[0])(weights)
    local = layer(x.expand(draws, *shape))
    assert ((local.mean(0) - sampled.mean(0)).abs() < 0.03 * sampled.std(0)).all()
    torch.testing.assert_close(local.var(0), sampled.var(0), rtol=0.05, atol=0)


@torch.no_grad()
def test_a_weight_is_pruned_when_its_log_alpha_is_above_three():
    layer = Variational(nn.Linear(2, 1, bias=False), 0.0).eval()
    layer.weight.fill_(1.0)
    layer.log_sigma.copy_(torch.tensor([[2.99, 3.01]]) / 2)
    assert layer(torch.tensor([[5.0, 7.0]])).item() == 5


@pytest.mark.parametrize(("inner_lr", "sparsity"), [(1e-9, 50), (1.0, 0)])
def test_adapting_as_the_authors_do_brings_pruned_weights_back(inner_lr, sparsity):
    make_variational(model := nn.Sequential(nn.Linear(2, 2)), -8)
    model[0].weight.data = torch.eye(2)
    noisy = NoisyLearner(MetaLearner(model, F.cross_entropy, 1, inner_lr), 2, 0.0)
    assert noisy.adapted_sparsity(torch.ones(1, 2), torch.tensor([0])) == sparsity


def test_in_stairs_the_kls_weight_rises_after_every_thousandth_of_60000_steps():
    dropout = DropoutParams(kl_weight=1e-5, kl_ramp="stairs")
    millionths = {0: 2, 1: 3, 1000: 3, 1001: 4, 3000: 5, 7000: 9, 7001: 10, 59_999: 10}
    found = {step: 1e6 * dropout.weight_at(step / 60_000) for step in millionths}
    assert found == pytest.approx(millionths)


def test_the_kls_weight_rises_from_a_tenth():
    dropout = DropoutParams(kl_weight=1e-5, kl_ramp=0.2)
    weights = [dropout.weight_at(done) for done in (0, 0.1, 0.2, 0.9)]
    assert weights == pytest.approx([1e-6, 5.5e-6, 1e-5, 1e-5])
