"""PT+MAP (Hu et al., 2021, "Leveraging the Feature Distribution")."""

from typing import ClassVar

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import lengths
from shotlab.heads.head import Head

OFFSET = 1e-6
MAX_STEPS = 200
TOLERANCE = 2e-5  # On a class's total, relative to its due.
RIDGE = 1e-5


class PTMAP(Head):
    """Class centres that follow an optimal transport of the queries, an equal share to each class.

    `power`, `scale` and `rate` are the paper's β, λ and α. With `centre`, the support and the
    queries each lose their own mean, as in the authors' code. A negative feature keeps its sign
    under the power. Newton's method finds the plan that Sinkhorn's iteration tends to.
    """

    transductive: ClassVar[bool] = True
    differentiable: ClassVar[bool] = False
    group_bytes: ClassVar[int] = 24 << 20

    steps: NonNegativeInt = 20
    rate: float = Field(0.2, gt=0, le=1)
    scale: PositiveFloat = 10.0
    power: PositiveFloat = 0.5
    centre: bool = True

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        count = support.shape[1]
        points = power_transform(torch.cat([support, query], 1), self.power)
        if self.centre:
            for part in points.tensor_split([count], 1):
                part.sub_(part.mean(1, keepdim=True)).div_(lengths(part))
        # A centre is a mixture of the points, so their products are all that the steps need.
        gram = points @ points.mT
        centres = mixture(targets, targets.new_zeros(*targets.shape[:2], query.shape[1]))
        offsets = torch.zeros_like(targets[..., :1])
        for _ in range(self.steps + 1):
            products = centres @ gram
            squares = (products * centres).sum(2, keepdim=True)
            # Minus the squared distance, but for the query's own length, which no class feels.
            logits = self.scale * (2 * products[..., count:] - squares)
            offsets = balancing_offsets(logits, offsets)
            centres = centres.lerp(mixture(targets, (logits + offsets).softmax(1)), self.rate)
        return (logits + offsets).log_softmax(1)


def power_transform(features: Tensor, power: float) -> Tensor:
    """In place. The paper's features follow a ReLU; one that is negative keeps its sign here."""
    features += OFFSET
    if features.amin() >= 0:
        features.pow_(power)
    else:
        torch.copysign(features.abs().pow_(power), features, out=features)
    return features.div_(lengths(features))


def mixture(targets: Tensor, shares: Tensor) -> Tensor:
    """(episodes, way, S + Q): the weights of each class's mean, given its shares of the queries."""
    weights = torch.cat([targets, shares], 2)
    return weights / weights.sum(2, keepdim=True)


def balancing_offsets(logits: Tensor, offsets: Tensor) -> Tensor:
    """The (episodes, way, 1) offsets with which the softmax of (episodes, way, Q) logits gives
    every class the same total. The search starts from `offsets`.

    That softmax is the plan that Sinkhorn's iteration tends to. Newton's method on the dual, which
    has only `way` unknowns, gets there in a few steps.
    """
    way, count = logits.shape[1:]
    due = count / way
    for _ in range(MAX_STEPS):
        plan = (logits + offsets).softmax(1)
        totals = plan.sum(2)
        # An episode stops on its own, so its answer does not depend on the rest of the batch.
        if not (running := (totals - due).abs().amax(1, keepdim=True) > TOLERANCE * due).any():
            break
        hessian = torch.diag_embed(totals + RIDGE * due).baddbmm_(plan, plan.mT, alpha=-1)
        # Adding a constant fixes the offsets' sum, which the plan does not feel.
        step, _ = torch.linalg.solve_ex(hessian + 1, due - totals)
        # Along the step the curvature grows at most by exp(span), so this length always descends.
        span = (step.amax(1, keepdim=True) - step.amin(1, keepdim=True)).clamp(min=1e-12)
        offsets = offsets + (running * span.log1p() / span * step)[..., None]
    return offsets
