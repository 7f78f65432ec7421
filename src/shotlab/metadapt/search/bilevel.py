"""The gradient that α follows: DARTS's (Liu et al., 2019), to first or second order."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.optim import SGD

# (w, α) to a loss. It must change no state, and give the same value for the same arguments.
Loss = Callable[[Sequence[Tensor], Tensor], Tensor]


def first_order(alpha_loss: Loss, w: Sequence[Tensor], alpha: Tensor) -> Tensor:
    """∇α L_α(w, α) (Eq. 7)."""
    return torch.autograd.grad(alpha_loss([weight.detach() for weight in w], alpha), alpha)[0]


def second_order(
    w_loss: Loss, alpha_loss: Loss, optimizer: SGD, alpha: Tensor, lr: float, radius: float = 0.01
) -> Tensor:
    """∇α L_α(w', α), where w' is w after the step that `optimizer` would take on L_w (Eq. 5).

    By the chain rule this is ∇α L_α - lr · ∇²αw L_w · ∇w' L_α. The product is a central
    difference of ∇α L_w, taken at a distance `radius` from w.
    """
    w = optimizer.param_groups[0]["params"]
    ahead = _look_ahead(optimizer, torch.autograd.grad(w_loss(w, alpha.detach()), w), lr)
    direct, *direction = torch.autograd.grad(alpha_loss(ahead, alpha), [alpha, *ahead])

    epsilon = radius / torch.nn.utils.get_total_norm(direction).clamp(min=1e-12)
    plus, minus = (
        first_order(
            w_loss, [x.detach() + step * d for x, d in zip(w, direction, strict=True)], alpha
        )
        for step in (epsilon, -epsilon)
    )
    return direct - lr * (plus - minus) / (2 * epsilon)


@torch.no_grad()
def _look_ahead(optimizer: SGD, gradients: Sequence[Tensor], lr: float) -> list[Tensor]:
    """The weights after one step, with momentum and weight decay, leaving `optimizer` as it is."""
    group = optimizer.param_groups[0]
    ahead = []
    for weight, gradient in zip(group["params"], gradients, strict=True):
        velocity = optimizer.state.get(weight, {}).get("momentum_buffer", 0)
        change = group["momentum"] * velocity + gradient + group["weight_decay"] * weight
        ahead.append((weight - lr * change).requires_grad_())
    return ahead
