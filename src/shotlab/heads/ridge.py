"""Ridge regression (Bertinetto et al., 2019, "Differentiable Closed-form Solvers")."""

import torch
from pydantic import PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import lengths, unit
from shotlab.heads.head import Head


class Ridge(Head):
    """Ridge regression onto one-hot labels, in Woodbury's form: W = Xᵀ(XXᵀ + λI)⁻¹Y.

    The paper learns λ with the backbone. Here features have unit length, so that one `penalty`
    suits any backbone.
    """

    penalty: PositiveFloat = 1.0

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        points = unit(support.double())
        identity = torch.eye(points.shape[1], dtype=points.dtype, device=points.device)
        dual, _ = torch.linalg.solve_ex(
            points @ points.mT + self.penalty * identity, targets.double(), left=False
        )
        return (dual @ points).to(query.dtype) @ query.mT / lengths(query).mT
