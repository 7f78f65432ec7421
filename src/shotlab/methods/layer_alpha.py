"""α over frozen layers: the pre-trained network's layers, weighed for each episode's support.

It is the head of `shotlab fit`, and trains nothing. Its controls mix the same kernels evenly, and
by the α of another episode.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from shotlab.core.method import Method, Scoring
from shotlab.evaluation.learner import Learner, Support
from shotlab.heads import kernel_mix
from shotlab.heads.shapes import Scorer
from shotlab.methods.baselines.pretrain import Pretrain
from shotlab.methods.paper import Paper
from shotlab.models.layers import Layers
from shotlab.models.network import Network
from shotlab.report.claim import Claim

Source = Literal["own", "even", "other"]
SOURCES: dict[str, Source] = {
    "layer_alpha": "own",
    "layer_even": "even",
    "layer_shuffled": "other",
}


class Parts(nn.Module):
    """Images to the poolings of the network's layers, end to end. `sizes` has their lengths."""

    def __init__(self, network: Network, side: int) -> None:
        super().__init__()
        probe = torch.zeros(1, side, side, 3)
        pool = nn.AdaptiveAvgPool2d(1) if network.head.pool else nn.Identity()
        self.layers, self.size = Layers(nn.Sequential(network, pool).eval(), probe), network.size
        with torch.no_grad():
            self.sizes = [part.shape[1] for part in self.layers(probe).parts.values()]

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(list(self.layers(images).parts.values()), 1)


class MixLearner(Learner):
    batch = 10

    def __init__(self, parts: Parts, source: Source) -> None:
        self.stem, self.sizes, self.parameters = parts, parts.sizes, parts.size
        self.source = source

    def alpha(self, support: Support) -> Tensor:
        """(episodes, parts)."""
        if self.source == "even":
            return support.features.new_ones(len(support.labels), len(self.sizes)).softmax(1)
        seen = support.other if self.source == "other" else support
        assert seen is not None
        task = kernel_mix.Task.of(seen.labels, seen.way)
        return kernel_mix.evidence(seen.features, task, self.sizes).alpha()

    def fit(self, support: Support) -> Scorer:
        task = kernel_mix.Task.of(support.labels, support.way)
        weight = kernel_mix.ridge(support.features, task, self.sizes, self.alpha(support))
        centre = kernel_mix.centre_of(support.features, task)
        return lambda query: kernel_mix.logits(query, centre, weight, self.sizes)


@dataclass(frozen=True)
class Mixed(Method):
    recipes: tuple[Pretrain]

    def learner(self, scoring: Scoring) -> Learner:
        """The three share one pass over the images."""
        if (recipe := self.recipes[0]).address not in scoring.stems:
            scoring.stems[recipe.address] = scoring.hardware.place(
                Parts(recipe.load(), recipe.size)
            )
        parts = scoring.stems[recipe.address]
        assert isinstance(parts, Parts)
        return MixLearner(parts, SOURCES[self.name])

    @property
    def control(self) -> bool:
        return SOURCES[self.name] != "own"

    @property
    def commands(self) -> tuple[str, ...]:
        return () if self.control else ("predict", "fit")


class MixScoring(Scoring):
    stage, branch = "evaluate_layers", "layers"

    def offered(self) -> list[Method]:
        return [Mixed(name, (Pretrain(self.lab, self.dataset, self.seed),)) for name in SOURCES]


CLAIMS = [
    Claim(f"layer_alpha_vs_{name}", f"α over layers beats {words}", "layer_alpha", baseline)
    for name, words, baseline in [
        ("resnet12", "the network's own head", "resnet12"),
        ("even", "an even mix", "layer_even"),
        ("shuffled", "another task's α", "layer_shuffled"),
    ]
]
PAPER = Paper("layers", "α over frozen layers", [MixScoring], claims=CLAIMS)
