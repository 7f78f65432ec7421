"""α-TIM (Veilleux et al., 2021, "Realistic Evaluation of Transductive Few-Shot Learning")."""

from pydantic import Field, NonNegativeFloat
from torch import Tensor

from shotlab.heads.tim import TIM


class AlphaTIM(TIM):
    """TIM with Tsallis's entropy, (1 - Σ pᵅ) / (α - 1), which tolerates imbalanced queries.

    Unless given, `alpha` is the authors' choice for the mean shot: 2 at one, 7 from five, else 5.
    """

    cross_entropy: NonNegativeFloat = 1.0
    conditional: NonNegativeFloat = 1.0
    alpha: float | None = Field(None, gt=1)

    def entropy_slope(self, probabilities: Tensor, shot: float) -> Tensor:
        alpha = self.alpha or (2 if shot == 1 else 7 if shot >= 5 else 5)
        return alpha / (1 - alpha) * probabilities ** (alpha - 1)
