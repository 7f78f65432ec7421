"""The heads of the catalogue on a trained network. Nothing more is trained."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from torch import Tensor, nn

from shotlab import heads
from shotlab.core.config import Changes, Name
from shotlab.core.lab import Lab
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Group, Method, Scoring, five_way
from shotlab.heads.head import Head, Scorer
from shotlab.methods import anil, baseline_plus, catalogue, feat, relation_net
from shotlab.methods.baselines import PRETRAIN
from shotlab.models.learner import Learner, Support
from shotlab.models.loading import load_model
from shotlab.training.recipe import Recipe

SECTIONS = {"heads": dict[Name, Changes]}
GROUP = Group("evaluate_heads", "heads", "heads", "Heads")
# The networks that have features without a support, for a head to take.
BACKBONES = {
    recipe.name: recipe
    for recipe in (PRETRAIN, baseline_plus.RECIPE, relation_net.RECIPE, feat.RECIPE, anil.RECIPE)
}
ON_FC100 = {
    "prototypes": five_way(37.5, 52.5, "ResNet-12, Lee et al. 2019"),
    "ridge": five_way(40.5, 55.3, "ResNet-12, Lee et al. 2019"),
    "svm": five_way(41.1, 55.5, "ResNet-12, Lee et al. 2019"),
    "logistic": five_way(42.6, 59.1, "ResNet-12, Tian et al. 2020"),
    "transductive_finetune": five_way(43.16, 57.57, "WRN-28, Dhillon et al. 2020"),
}


class Vectors(nn.Module):
    """A network up to the vectors that its own head would get."""

    def __init__(self, network: Learner) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network.vectors(self.network(images))


class HeadLearner(Learner):
    """A head of the catalogue, on a stem that gives vectors."""

    def __init__(self, stem: nn.Module, head: Head) -> None:
        super().__init__(stem)
        self.solver, self.transductive = head, head.transductive

    def fit(self, support: Support) -> Scorer:
        return partial(self.solver, support.features, support.labels, way=support.way)


def entries(lab: Lab) -> dict[str, Changes]:
    """The catalogue's heads and the variants under `heads`. Each entry names its `head`."""
    every = {name: {} for name in heads.HEADS} | lab.section("heads", SECTIONS["heads"])
    return {name: {"head": name} | entry for name, entry in every.items()}


def head_method(name: str, backbone: Recipe, entry: Changes, **fields: Any) -> Method:
    """The head that `entry` describes, on that recipe's network."""
    head = heads.from_entry({key: entry[key] for key in entry if key != "backbone"})
    params = {"head": entry["head"], **head.model_dump()}
    return Method(name, [backbone], partial(_learner, head), params=params, **fields)


def _learner(head: Head, scoring: Scoring) -> Learner:
    """The heads of one backbone share its features."""
    file = scoring.runs[0].model_file()
    stem = scoring.shared(file, lambda: Vectors(scoring.hardware.place(load_model(file))))
    return HeadLearner(stem, head)


def methods(lab: Lab) -> Iterator[Method]:
    for name, entry in entries(lab).items():
        if (backbone := entry.get("backbone", PRETRAIN.name)) not in [*BACKBONES]:
            raise lab.error(
                f"heads.{name}.backbone is {backbone}. Take one of {', '.join(BACKBONES)}.\n"
                "For a head on another model, use `shotlab.evaluate`, or see docs/plugins.md."
            )
        group = GROUP if backbone == PRETRAIN.name else catalogue.GROUP
        published = {"fc100": ON_FC100[name]} if name in ON_FC100 else {}
        try:
            method = head_method(name, BACKBONES[backbone], entry, group=group, published=published)
        except ShotlabError as error:
            raise lab.error(f"heads.{name}: {error}") from None
        if not lab.describes(name):
            yield method
