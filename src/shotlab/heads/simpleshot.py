"""SimpleShot (Wang et al., 2019, "Revisiting Nearest-Neighbor Classification")."""

from torch import Tensor

from shotlab.heads.geometry import METRICS, Metric, class_means, lengths, unit
from shotlab.heads.head import Head


class SimpleShot(Head):
    """The nearest mean of unit features: the paper's L2N.

    Its CL2N first subtracts the mean of the base classes, which a head never sees. With `centre`,
    the support's mean stands in for it.
    """

    centre: bool = False
    metric: Metric = "squared"

    def logits(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        if self.centre:
            mean = support.mean(1, keepdim=True)
            support, query = support - mean, query - mean
        means = class_means(targets, unit(support))
        return METRICS[self.metric](means @ query.mT / lengths(query).mT, lengths(means))[0]
