"""The gradient that α follows: DARTS's (Liu et al., 2019), to first or second order."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.optim import SGD

# (w, α) to a loss's gradient in each of α and w, in that order, that requires one. It must
# change no state, and give the same value for the same arguments.
Gradient = Callable[[Sequence[Tensor], Tensor], Sequence[Tensor]]


def first_order(of_loss: Gradient, w: Sequence[Tensor], alpha: Tensor) -> Tensor:
    """∇α L(w, α) (Eq. 7)."""
    return of_loss([weight.detach() for weight in w], alpha)[0]


def second_order(
    of_w_loss: Gradient,
    of_alpha_loss: Gradient,
    optimizer: SGD,
    alpha: Tensor,
    lr: float,
    radius: float = 0.01,
    lower_precision: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Tensor:
    """∇α L_α(w', α), where w' is w after the step that `optimizer` would take on L_w (Eq. 5).

    w must hold its gradient of L_w. By the chain rule the result is
    ∇α L_α - lr · ∇²αw L_w · ∇w' L_α. The product is a central difference of ∇α L_w, taken at a
    distance `radius` from w. All but that difference is computed under `lower_precision`.
    """
    w = optimizer.param_groups[0]["params"]
    with lower_precision():
        direct, *direction = of_alpha_loss(_look_ahead(optimizer, lr), alpha)

    epsilon = radius / torch.nn.utils.get_total_norm(direction).clamp(min=1e-12)
    plus, minus = (
        first_order(
            of_w_loss,
            [x.detach().addcmul(step, d) for x, d in zip(w, direction, strict=True)],
            alpha,
        )
        for step in (epsilon, -epsilon)
    )
    return direct - lr * (plus - minus) / (2 * epsilon)


@torch.no_grad()
def _look_ahead(optimizer: SGD, lr: float) -> list[Tensor]:
    """The weights after one step, with momentum and weight decay, leaving `optimizer` as it is."""
    group = optimizer.param_groups[0]
    ahead = []
    for weight in group["params"]:
        moved = weight.sub(weight.grad, alpha=lr).sub_(weight, alpha=lr * group["weight_decay"])
        if (velocity := optimizer.state.get(weight, {}).get("momentum_buffer")) is not None:
            moved.sub_(velocity, alpha=lr * group["momentum"])
        ahead.append(moved.requires_grad_())
    return ahead
