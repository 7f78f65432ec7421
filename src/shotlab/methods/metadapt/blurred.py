"""A control with no last block, which shows how much of a search's gain comes from doing less."""

from shotlab.core.lab import Lab
from shotlab.evaluation.method import Method, Scoring
from shotlab.heads.scaled import ScaledHead
from shotlab.methods.baselines import GROUP, PRETRAIN, on_pretrained_stem, scored_on_stem
from shotlab.methods.metadapt.edge import MeanPool
from shotlab.models.learner import Learner

BLURRED = "blurred_stem"


def blurred_stem(lab: Lab) -> Method:
    fields = scored_on_stem(lab, {}, ())
    return Method(BLURRED, [PRETRAIN], _learner, group=GROUP, control=True, **fields)


def _learner(scoring: Scoring) -> Learner:
    """The stem's maps after the operation `mean3`, flattened, under the pre-trained head."""
    network = on_pretrained_stem(scoring)
    head = ScaledHead(
        network.head.solver, normalise=network.head.normalise, prior=network.head.prior
    )
    return scoring.hardware.place(Learner(network.stem, MeanPool(), head))
