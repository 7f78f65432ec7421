"""MAML (Finn et al., 2017) for any module. With variational layers and their KL, it is B-SMALL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, replace_all_batch_norm_modules_, vmap

from shotlab.methods.bsmall.networks import Criterion, can_stack, stacked_forward
from shotlab.methods.bsmall.variational import total_kl

Weights = dict[str, Tensor]


class Tasks(NamedTuple):
    """A batch of tasks. Each field is (tasks, examples, ...)."""

    support: Tensor
    support_targets: Tensor
    query: Tensor
    query_targets: Tensor


def inner_step(
    loss: Callable[[Weights], Tensor], weights: Weights, lr: float, *, first_order: bool = False
) -> Weights:
    """θ' = θ - γ ∇L(θ) (Eq. 1). To first order, the gradient is a constant."""
    at = {name: weight.detach() for name, weight in weights.items()} if first_order else weights
    return {name: weights[name].sub(slope, alpha=lr) for name, slope in grad(loss)(at).items()}


@dataclass(frozen=True)
class MetaLearner:
    """A model and its inner loop. `batched` takes all tasks in one pass, which suits small ones."""

    model: nn.Module
    criterion: Criterion
    inner_steps: int
    inner_lr: float
    first_order: bool = False
    batched: bool = False

    def __post_init__(self) -> None:
        # Running statistics would mix tasks, and torch.func cannot update them.
        replace_all_batch_norm_modules_(self.model)

    def meta_loss(self, tasks: Tasks, kl_weight: float = 0.0) -> tuple[Tensor, Tensor]:
        """The mean over tasks of the adapted weights' loss (Eq. 2), and the queries' outputs."""
        weights: Weights = dict(self.model.named_parameters())
        if self.batched and can_stack(self.model) and tasks.support.ndim == 3:
            return self._stacked(weights, tasks)

        def of_task(task: Tasks) -> tuple[Tensor, Tensor]:
            adapted = self.adapted(weights, task.support, task.support_targets, kl_weight)
            return self._loss(adapted, task.query, task.query_targets, kl_weight)

        if self.batched:
            losses, outputs = vmap(of_task, randomness="different")(tasks)
        else:
            each = [of_task(Tasks(*task)) for task in zip(*tasks, strict=True)]
            losses, outputs = map(torch.stack, zip(*each, strict=True))
        return losses.mean(), outputs

    def adapted(
        self, weights: Weights, support: Tensor, targets: Tensor, kl_weight: float
    ) -> Weights:
        """The weights after the inner steps on one task's support set."""

        def on_support(weights: Weights) -> Tensor:
            return self._loss(weights, support, targets, kl_weight)[0]

        for _ in range(self.inner_steps):
            weights = inner_step(on_support, weights, self.inner_lr, first_order=self.first_order)
        return weights

    def _stacked(self, shared: Weights, tasks: Tasks) -> tuple[Tensor, Tensor]:
        def loss(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
            outputs = stacked_forward(self.model, weights, inputs)
            return self.criterion(outputs.flatten(0, 1), targets.flatten(0, 1)), outputs

        count = len(tasks.support)
        with torch.enable_grad():
            weights = {name: weight.expand(count, *weight.shape) for name, weight in shared.items()}
            for _ in range(self.inner_steps):
                mean = loss(tasks.support, tasks.support_targets)[0]
                slopes = torch.autograd.grad(
                    mean, list(weights.values()), create_graph=not self.first_order
                )
                # The mean over tasks has divided each task's gradient by their number.
                weights = {
                    name: weight.sub(slope, alpha=count * self.inner_lr)
                    for (name, weight), slope in zip(weights.items(), slopes, strict=True)
                }
        return loss(tasks.query, tasks.query_targets)

    def _loss(
        self, weights: Weights, inputs: Tensor, targets: Tensor, kl_weight: float
    ) -> tuple[Tensor, Tensor]:
        """Minus the variational bound (Eq. 4), and the outputs."""
        outputs = functional_call(self.model, weights, (inputs,), tie_weights=False)
        loss = self.criterion(outputs, targets)
        return loss + kl_weight * total_kl(weights) if kl_weight else loss, outputs
