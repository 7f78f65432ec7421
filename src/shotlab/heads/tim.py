"""TIM-GD (Boudiaf et al., 2020, "Transductive Information Maximization for Few-Shot Learning")."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from shotlab.heads.descent import Descent, cross_entropy_gradient, through_softmax
from shotlab.heads.geometry import TINY, Metric


class TIM(Descent):
    """Minimise λ·CE - H(Y) + α·H(Y|X): be sure of each query, and use every class equally.

    `cross_entropy`, `marginal` and `conditional` weigh the three terms. `scale` is the paper's τ.
    Veilleux et al.'s code takes ten times the `steps`, at a tenth of the rate.
    """

    transductive: ClassVar[bool] = True

    metric: Metric = "squared"
    cross_entropy: NonNegativeFloat = 0.1
    marginal: NonNegativeFloat = 1.0
    conditional: NonNegativeFloat = 0.1

    def entropy_slope(self, probabilities: Tensor, shot: float) -> Tensor:
        """The entropy's gradient in the probabilities, less a constant that the softmax drops."""
        return -(probabilities + TINY).log()

    def loss_gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        count, shot = logits.shape[2] - targets.shape[2], targets.shape[2] / targets.shape[1]
        known, guessed = logits.softmax(1).split([targets.shape[2], count], 2)
        slope = self.conditional / count * self.entropy_slope(guessed, shot)
        slope -= self.marginal / count * self.entropy_slope(guessed.mean(2, keepdim=True), shot)
        fit = self.cross_entropy * cross_entropy_gradient(known, targets)
        return torch.cat([fit, through_softmax(guessed, slope)], 2)
