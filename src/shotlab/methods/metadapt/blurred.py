"""A control with no last block, which shows how much of a search's gain comes from doing less."""

from shotlab.evaluation.method import Method, Scoring
from shotlab.heads.scaled import ScaledHead
from shotlab.methods.baselines import GROUP, PRETRAIN, on_pretrained_stem
from shotlab.methods.metadapt.edge import MeanPool
from shotlab.models.learner import Learner


def blurred_stem(scoring: Scoring) -> Learner:
    """The stem's maps after the operation `mean3`, flattened, under the pre-trained head."""
    network = on_pretrained_stem(scoring)
    head = ScaledHead(network.head.solver, normalise=network.head.normalise)
    return scoring.hardware.place(Learner(network.stem, MeanPool(), head))


BLURRED_STEM = Method("blurred_stem", [PRETRAIN], blurred_stem, group=GROUP, control=True)
