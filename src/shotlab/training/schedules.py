"""Learning rates as functions of the share of training that is done, so resuming needs no state."""

import math
from collections.abc import Iterable

from torch import Tensor
from torch.optim import SGD, Optimizer

from shotlab.training.params import SGDParams

WARM_UP, TRIANGLE_PEAK = 0.15, 0.03
# MetaOptNet's rates 0.1, 0.006, 0.0012 and 0.00024 start at epochs 0, 20, 40 and 50 of 60.
METAOPTNET_DROPS = ((50 / 60, 0.0024), (40 / 60, 0.012), (20 / 60, 0.06), (0, 1.0))


def cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


def triangle(step: int, steps: int) -> float:
    """The share of its peak that the rate has."""
    done = (step + 0.5) / steps
    return min(done / TRIANGLE_PEAK, (1 - done) / (1 - TRIANGLE_PEAK))


def rate(params: SGDParams, step: int) -> float:
    done = step / params.steps
    match params.schedule:
        case "constant":
            return params.lr
        case "cosine":
            return cosine(params.lr, 0, done)
        case "one_cycle" if done < WARM_UP:
            return cosine(params.lr / 25, params.lr, done / WARM_UP)
        case "one_cycle":
            return cosine(params.lr, 0, (done - WARM_UP) / (1 - WARM_UP))
        case "triangle":
            return params.lr * triangle(step, params.steps)
        case _:
            return params.lr * next(factor for start, factor in METAOPTNET_DROPS if done >= start)


def sgd(weights: Iterable[Tensor], params: SGDParams, *, nesterov: bool = False) -> SGD:
    return SGD(
        weights,
        params.lr,
        params.momentum,
        weight_decay=params.weight_decay,
        nesterov=nesterov and params.momentum > 0,
    )


def descend(optimizer: Optimizer, loss: Tensor, lr: float) -> None:
    """One step at rate `lr`, computing the gradient of the optimizer's own weights alone."""
    optimizer.zero_grad()
    loss.backward(inputs=[w for group in optimizer.param_groups for w in group["params"]])
    step_at(optimizer, lr)


def step_at(optimizer: Optimizer, lr: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = lr
    optimizer.step()
