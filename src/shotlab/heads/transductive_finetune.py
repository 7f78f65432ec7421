"""Entropy minimisation (Dhillon et al., 2020, "A Baseline for Few-Shot Image Classification")."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from shotlab.heads.descent import Descent, cross_entropy_gradient, through_softmax


class TransductiveFinetune(Descent):
    """Minimise the support's cross-entropy plus the mean entropy of the queries' predictions.

    The paper also fine-tunes the backbone, which a head cannot reach.
    """

    transductive: ClassVar[bool] = True

    steps: NonNegativeInt = 25
    lr: PositiveFloat = 5e-5

    def loss_gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        shots = targets.shape[2]
        known, guessed = logits.softmax(1).tensor_split([shots], 2)
        # The entropy's slope is -log p, which is minus the logit but for a constant.
        entropy = through_softmax(guessed, logits[..., shots:] / -guessed.shape[2])
        return torch.cat([cross_entropy_gradient(known, targets), entropy], 2)
