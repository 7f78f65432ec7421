"""Attention over the support (Vinyals et al., 2016, "Matching Networks for One Shot Learning")."""

from pydantic import PositiveFloat
from torch import Tensor

from shotlab.heads.geometry import cosines
from shotlab.heads.head import Head


class Matching(Head):
    """A class's probability is the attention that its images get: a softmax of scaled cosines.

    The paper's full context embeddings are trained, so a head has none. The paper's `scale` is 1,
    at which a class with more images wins almost every query.
    """

    scale: PositiveFloat = 10.0

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        attention = (self.scale * cosines(support, query)).double().softmax(1)
        return (targets.double() @ attention).log()
