"""The SVM head, forward and backward, beside qpth on the dense problem."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.speed.setting import Row, in_turns
from shotlab.heads import svm_logits

EPISODES, WAY, QUERIES, FEATURES, C = 8, 5, 6, 2560, 0.1


def dense(support: Tensor, labels: Tensor, query: Tensor, *, way: int) -> Tensor:
    from qpth.qp import QPFunction

    count = support.shape[1]
    hessian = support @ support.mT + torch.eye(count)
    quadratic = torch.kron(hessian, torch.eye(way)[None])
    targets = F.one_hot(labels, way).flatten(1).float()
    sums = torch.kron(torch.eye(count), torch.ones(1, way))
    bounds = torch.eye(count * way)
    solve = QPFunction(verbose=-1, maxIter=15, check_Q_spd=False)
    dual = solve(quadratic, -targets, bounds, C * targets, sums, torch.zeros(count))
    return (query @ support.mT) @ dual.view(-1, count, way)


def step(head, support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
    logits = head(support, labels, query, way=WAY)
    torch.autograd.grad(logits.square().sum(), [support, query])
    return logits


def rows() -> Iterator[Row]:
    heads = [svm_logits, dense] if find_spec("qpth") else [svm_logits]
    for shot in (5, 15):
        means = torch.randn(EPISODES, WAY, FEATURES)
        support, query = (
            (0.05 * (means.repeat(1, n, 1) + 3 * torch.randn(EPISODES, WAY * n, FEATURES)))
            for n in (shot, QUERIES)
        )
        task = support.requires_grad_(), torch.arange(WAY).repeat(EPISODES, shot)
        calls = [partial(step, head, *task, query.requires_grad_()) for head in heads]
        torch.testing.assert_close(calls[0](), calls[-1](), atol=1e-3, rtol=1e-3)
        yield Row(f"SVM head, {shot} shots", "qpth", *in_turns(*calls, rounds=9))
