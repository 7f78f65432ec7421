"""Trained networks as learners."""

import torch
from torch import Tensor

from shotlab.data.augment import mirrored
from shotlab.evaluation.learner import Learner, Scorer, Support
from shotlab.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.metadapt.controllers.modules import ControlledNetwork
from shotlab.metadapt.learners.fitting import finetuned, oracle_weights
from shotlab.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.pretraining.network import Network


class FixedLearner(Learner):
    """The network's head on features that are the same for every task."""

    def __init__(self, network: Network) -> None:
        self.network, self.stem = network.eval(), network.stem

    def embed(self, stem_features: Tensor) -> Tensor:
        return self.network.block(stem_features)

    def fit(self, support: Support) -> Scorer:
        return lambda query: self.network.head(support.features, support.labels, query, support.way)


class AdaptiveLearner(Learner):
    """A searched network that adapts its block to each task."""

    def __init__(
        self,
        network: Network,
        params: AdaptationParams,
        finetune: FinetuneParams,
        oracle: OracleParams,
    ) -> None:
        assert isinstance(network.block, AdaptiveBlock)
        self.network, self.stem, self.block = network.eval(), network.stem, network.block
        self.params, self.finetune, self.oracle = params, finetune, oracle
        self.extra_images = oracle.extra_images if params.alpha == "oracle" else 0
        self.batch = 1 if params.finetune else 2

    def fit(self, support: Support) -> Scorer:
        episodes = len(support.labels)
        if self.params.finetune and episodes > 1:
            scorers = [self.fit(support.episode(number)) for number in range(episodes)]
            return lambda query: torch.cat(
                [score(one) for score, one in zip(scorers, query.split(1), strict=True)]
            )

        block, head, labels = self.block, self.network.head, support.labels
        weights, inputs = self.mixing_weights(support), support.features
        if self.params.flip or self.params.finetune:
            flipped = self.stem(mirrored(support.images).flatten(0, 1)).unflatten(0, labels.shape)
            if self.params.finetune:
                block = finetuned(block, head, support, flipped, weights, self.finetune)
            if self.params.flip:
                inputs, labels = joined(inputs, flipped), labels.repeat(1, 2)
        features = block(inputs, weights)
        return lambda query: head(features, labels, block(query, weights), support.way)

    def mixing_weights(self, support: Support) -> Tensor:
        """(episodes or 1, edges, operations). The controllers see the support unflipped."""
        if self.params.alpha == "fixed":
            return self.block.mixing_weights(self.block.alpha.detach()[None])
        if self.params.alpha == "oracle":
            return oracle_weights(self.block, self.network.head, support, self.oracle)
        task = support.other if self.params.alpha == "shuffled" else support
        assert task is not None
        assert isinstance(self.network, ControlledNetwork)
        return self.network.adapt(task.features, task.labels, task.way)[1].detach()
