"""α over frozen layers: the pre-trained network's layers, weighed for each episode's support.

It is the head of `shotlab fit`, and trains nothing. Its controls mix the same kernels evenly, and
by the α of another episode.
"""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor, nn

from shotlab.core.lab import Lab
from shotlab.evaluation.claim import Claim
from shotlab.evaluation.method import Group, Method, Scoring
from shotlab.heads import kernel_mix
from shotlab.heads.head import Scorer
from shotlab.methods.baselines import PRETRAIN
from shotlab.models.layers import Layers
from shotlab.models.learner import Learner, Support
from shotlab.models.loading import load_model

GROUP = Group("evaluate_layers", "layers", "layers", "α over frozen layers")
Source = Literal["own", "even", "other"]
SOURCES: dict[str, Source] = {
    "layer_alpha": "own",
    "layer_even": "even",
    "layer_shuffled": "other",
}


class Parts(nn.Module):
    """Images to the poolings of the network's layers, end to end. `sizes` has their lengths."""

    def __init__(self, network: Learner, side: int) -> None:
        super().__init__()
        probe = torch.zeros(1, side, side, 3)
        pool = nn.AdaptiveAvgPool2d(1) if network.head.pool else nn.Identity()
        self.layers = Layers(nn.Sequential(network, pool).eval(), probe)
        with torch.no_grad():
            self.sizes = [part.shape[1] for part in self.layers(probe).parts.values()]

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(list(self.layers(images).parts.values()), 1)


class MixLearner(Learner):
    batch = 10

    def __init__(self, parts: Parts, source: Source) -> None:
        super().__init__(parts)
        self.sizes, self.source = parts.sizes, source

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


def _learner(scoring: Scoring) -> Learner:
    """The three methods share one pass over the images."""
    (run,) = scoring.runs
    parts = scoring.shared(
        "layers", lambda: scoring.hardware.place(Parts(load_model(run.model_file()), run.size))
    )
    return MixLearner(parts, SOURCES[scoring.method.name])


CLAIMS = [
    Claim(f"layer_alpha_vs_{name}", f"α over layers beats {words}", "layer_alpha", baseline)
    for name, words, baseline in [
        ("resnet12", "the network's own head", "resnet12"),
        ("even", "an even mix", "layer_even"),
        ("shuffled", "another task's α", "layer_shuffled"),
    ]
]


def methods(lab: Lab) -> Iterator[Method]:
    commands = ("predict", "fit")
    yield Method("layer_alpha", [PRETRAIN], _learner, CLAIMS, group=GROUP, commands=commands)
    for name in ("layer_even", "layer_shuffled"):
        yield Method(name, [PRETRAIN], _learner, group=GROUP, control=True)
