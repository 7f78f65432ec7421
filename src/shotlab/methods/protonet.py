"""Prototypical networks (Snell et al., 2017): Conv-4, trained on episodes of the prototype head."""

from collections.abc import Iterator
from typing import Any, Self

from shotlab.core.lab import Lab
from shotlab.data.params import AugmentParams, EpisodeShape
from shotlab.evaluation.method import Group, Method, Scoring, five_way
from shotlab.heads.scaled import ScaledHead
from shotlab.methods.catalogue import catalogued
from shotlab.models.conv4 import Embedding, flat_width
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.from_scratch import AdamParams, FromScratch, from_scratch

GROUP = Group("evaluate_protonet", "protonet", "protonet", "Prototypical networks")
PUBLISHED = {
    "fc100": five_way(35.3, 48.6, "Conv-4, as Lee et al. 2019 list it"),
    "omniglot": five_way(98.8, 99.7, "Conv-4, Snell et al. 2017"),
}
SMALLER = "Lower the way, the shot or the queries under protonet.episode"


class ProtonetParams(AdamParams):
    """The training of a prototypical network. A step is one episode."""

    episode: EpisodeShape = EpisodeShape(way=20, shot=5, queries=5)
    augment: AugmentParams = AugmentParams(crop_padding=0, jitter=0.0, flip=False)


class Protonet(FromScratch):
    Params, adapts = ProtonetParams, False

    def __init__(self, params: ProtonetParams, side: int) -> None:
        super().__init__(params, side, Embedding(params.filters), ScaledHead("prototypes"))
        # The head averages the squared differences, and Snell et al. sum them.
        self.head.scale.requires_grad_(False).fill_(flat_width(params.filters, side))

    def configuration(self) -> dict[str, Any]:
        return {"conv4": {"filters": self.params.filters, "side": self.side}}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        stored = configuration["conv4"]
        return cls(ProtonetParams(filters=stored["filters"]), stored["side"])


RECIPE = from_scratch("protonet", Protonet, memory_advice=SMALLER)


def _problems(scoring: Scoring) -> Iterator[str]:
    if scoring.runs[0].params.micro_batches > 1:
        yield f"protonet takes one episode a step, so no micro_batches. {SMALLER}."


def methods(lab: Lab) -> Iterator[Method]:
    own = {"group": GROUP, "published": PUBLISHED, "commands": ("predict", "fit")}
    return catalogued(lab, RECIPE, problems=_problems, **own)
