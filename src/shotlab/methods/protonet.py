"""Prototypical networks (Snell et al., 2017): Conv-4, trained on episodes of the prototype head."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import nn

from shotlab.core.draws import Draw
from shotlab.core.method import Method, Scoring
from shotlab.data.params import AugmentParams, EpisodeShape
from shotlab.methods.baselines.conv4 import Conv4Network
from shotlab.methods.baselines.network import Fixed, NetworkRecipe
from shotlab.methods.paper import Paper, five_way
from shotlab.training.params import SGDParams
from shotlab.training.pretrain import PretrainJob
from shotlab.training.pretrain_params import PretrainParams

PROTONET = "protonet"


class ProtonetParams(SGDParams):
    """A step is one episode. The optimiser is Adam, and `momentum` its β₁."""

    steps: PositiveInt = 2000
    validate_every: PositiveInt = 500
    schedule: Literal["constant", "cosine", "one_cycle", "metaoptnet"] = "cosine"
    weight_decay: NonNegativeFloat = 0.0
    filters: PositiveInt = 64
    episode: EpisodeShape = EpisodeShape(way=20, shot=5, queries=5)
    augment: AugmentParams = AugmentParams(crop_padding=0, jitter=0.0, flip=False)


class ProtonetJob(PretrainJob):
    def optimizer(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        betas, decay = (self.params.momentum, 0.999), self.params.weight_decay
        return torch.optim.Adam(weights, self.params.lr, betas, weight_decay=decay)


class Protonet(NetworkRecipe):
    stage = branch = PROTONET
    model, network = ProtonetParams, Conv4Network
    memory_advice = "Lower the way, the shot or the queries under protonet.episode"
    shared = False

    def draws(self) -> Iterator[Draw]:
        yield Draw("train", self.params.episode, "protonet.episode")
        yield from super().draws()

    def problems(self) -> Iterator[str]:
        if self.params.micro_batches > 1:
            yield f"protonet takes one episode a step, so no micro_batches. {self.memory_advice}."

    def job(self) -> ProtonetJob:
        own = self.params.model_dump(exclude={"filters"})
        params = PretrainParams.model_validate(own | {"episodes_per_step": 1})
        return ProtonetJob(
            self.images,
            self.validation,
            params,
            self.training_seed,
            lambda: Conv4Network(self.params.filters, self.size),
        )


class ProtonetScoring(Scoring):
    stage, branch = "evaluate_protonet", PROTONET

    def offered(self) -> Sequence[Method]:
        return [Fixed(PROTONET, (Protonet(self.lab, self.dataset, self.seed),))]


PAPER = Paper(
    PROTONET,
    "Prototypical networks",
    [ProtonetScoring],
    {PROTONET: ProtonetParams},
    catalogue=True,
    published={
        ("fc100", PROTONET): five_way(35.3, 48.6, "Conv-4, as Lee et al. 2019 list it"),
        ("omniglot", PROTONET): five_way(98.8, 99.7, "Conv-4, Snell et al. 2017"),
    },
)
