"""The heads of the catalogue on a trained network. Nothing more is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from torch import Tensor, nn

from shotlab.core.config import Changes, Name
from shotlab.core.lab import Lab
from shotlab.core.method import Method, Scoring
from shotlab.errors import ShotlabError
from shotlab.evaluation.learner import Learner, Support
from shotlab.heads import catalogue
from shotlab.heads.catalogue.common.base import CatalogueHead
from shotlab.heads.shapes import Scorer
from shotlab.methods.baselines.network import NetworkRecipe
from shotlab.methods.baselines.pretrain import Pretrain
from shotlab.methods.catalogue import BACKBONES
from shotlab.methods.listing import CatalogueScoring
from shotlab.methods.paper import Paper, five_way
from shotlab.models.network import Network

SECTION, BACKBONE, Entries = "heads", "backbone", dict[Name, Changes]
PUBLISHED = {
    ("fc100", "prototypes"): five_way(37.5, 52.5, "ResNet-12, Lee et al. 2019"),
    ("fc100", "ridge"): five_way(40.5, 55.3, "ResNet-12, Lee et al. 2019"),
    ("fc100", "svm"): five_way(41.1, 55.5, "ResNet-12, Lee et al. 2019"),
    ("fc100", "logistic"): five_way(42.6, 59.1, "ResNet-12, Tian et al. 2020"),
    ("fc100", "transductive_finetune"): five_way(43.16, 57.57, "WRN-28, Dhillon et al. 2020"),
}


class Features(nn.Module):
    """A network up to the vectors that its own head would get."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network.head.rows(self.network(images)[None])[0]


class HeadLearner(Learner):
    def __init__(self, features: Features, head: CatalogueHead) -> None:
        self.stem, self.head = features, head
        self.transductive, self.parameters = head.transductive, features.network.size

    def fit(self, support: Support) -> Scorer:
        return lambda query: self.head(support.features, support.labels, query, way=support.way)


@dataclass(frozen=True)
class HeadMethod(Method):
    """`entry` has its options. Its `head` names the head, where the method has another name."""

    recipes: tuple[NetworkRecipe]
    entry: Changes

    @property
    def params(self) -> Changes:
        return {"head": self.entry.get("head", self.name), **self.head.model_dump()}

    @property
    def head(self) -> CatalogueHead:
        return catalogue.from_entry(self.entry, self.name)

    def learner(self, scoring: Scoring) -> Learner:
        """The heads of one backbone share its features."""
        (backbone,) = self.recipes
        if (key := f"{backbone.address} features") not in scoring.stems:
            scoring.stems[key] = Features(scoring.hardware.place(backbone.load()))
        return HeadLearner(cast(Features, scoring.stems[key]), self.head)


class HeadScoring(CatalogueScoring):
    """One stage for all heads, since they share the features."""

    stage, branch = "evaluate_heads", SECTION

    def backbones(self) -> Sequence[NetworkRecipe]:
        return [Pretrain(self.lab, self.dataset, self.seed)]

    def offered(self) -> Sequence[Method]:
        entries = {name: {} for name in catalogue.HEADS} | self.lab.section(SECTION, Entries)
        return [
            HeadMethod(name, (backbone,), {key: entry[key] for key in entry if key != BACKBONE})
            for backbone in self.backbones()
            for name, entry in entries.items()
            if entry.get(BACKBONE, Pretrain.stage) == backbone.stage
        ]

    @property
    def sections(self) -> list[str]:
        return [*super().sections, SECTION]

    @property
    def logged(self) -> Changes:
        return super().logged | {SECTION: {m.name: m.params for m in self.methods if m.params}}

    @property
    def modules(self) -> list[str]:
        return [*super().modules, *catalogue.MODULES]


def problems(lab: Lab) -> Iterator[str]:
    backbones = [Pretrain.stage, *BACKBONES]
    for name, entry in lab.section(SECTION, Entries).items():
        if (backbone := entry.pop(BACKBONE, Pretrain.stage)) not in backbones:
            yield (
                f"{SECTION}.{name}.{BACKBONE} is {backbone}. Take one of {', '.join(backbones)}.\n"
                "For a head on another model, use `shotlab.evaluate`, or see docs/plugins.md."
            )
        try:
            catalogue.build(entry.pop("head", name), entry)
        except ShotlabError as error:
            yield f"{SECTION}.{name}: {error}"


PAPER = Paper(
    SECTION,
    "Heads",
    [HeadScoring],
    {SECTION: Entries},
    problems=problems,
    catalogue=True,
    published=PUBLISHED,
)
