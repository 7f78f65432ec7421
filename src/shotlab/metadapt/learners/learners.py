"""Trained networks as learners."""

import torch
from torch import Tensor

from shotlab.evaluation.learner import Learner, Support
from shotlab.heads.shapes import Scorer
from shotlab.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.metadapt.controllers.modules import ControlledNetwork
from shotlab.metadapt.learners.fitting import finetuned, oracle_weights
from shotlab.metadapt.learners.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.pretraining.network import Network


class FixedLearner(Learner):
    """The network's head on features that are the same for every task."""

    def __init__(self, network: Network) -> None:
        self.network, self.stem = network.eval(), network.stem
        self.transductive = network.transductive

    def embed(self, stem_features: Tensor) -> Tensor:
        return self.network.block(stem_features)

    def fit(self, support: Support) -> Scorer:
        return self.network.head.fit(support.features, support.labels, support.way)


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
        self.block.requires_grad_(False)
        self.params, self.finetune, self.oracle = params, finetune, oracle
        self.extra_images = oracle.extra_images if params.alpha == "oracle" else 0
        self.mirrors, self.batch = params.flip or params.finetune, 1 if params.finetune else 2

    def fit(self, support: Support) -> Scorer:
        episodes = len(support.labels)
        if self.params.finetune and episodes > 1:
            scorers = [self.fit(support.episode(number)) for number in range(episodes)]
            return lambda query: torch.cat(
                [score(one) for score, one in zip(scorers, query.split(1), strict=True)]
            )

        block, head, labels = self.block, self.network.head, support.labels
        features, weights = self.adapted(support)
        if self.mirrors:
            assert support.mirrored is not None
            if self.params.finetune:
                block = finetuned(block, head, support, support.mirrored, weights, self.finetune)
                features = None
            if self.params.flip:
                labels = labels.repeat(1, 2)
                if features is None:
                    features = block(joined(support.features, support.mirrored), weights)
                else:
                    features = joined(features, block(support.mirrored, weights))
        if features is None:
            features = block(support.features, weights)
        score = head.fit(features, labels, support.way)
        return lambda query: score(block(query, weights))

    def adapted(self, support: Support) -> tuple[Tensor | None, Tensor]:
        """The (episodes or 1, edges, operations) mixing weights, after the block's output for the
        support if that came on the way. The controllers see the support unflipped.
        """
        if self.params.alpha == "fixed":
            return None, self.block.mixing_weights(self.block.alpha.detach()[None])
        if self.params.alpha == "oracle":
            return None, oracle_weights(self.block, self.network.head, support, self.oracle)
        task = support.other if self.params.alpha == "shuffled" else support
        assert task is not None
        assert isinstance(self.network, ControlledNetwork)
        features, weights = self.network.adapt(task.features, task.labels, task.way)
        return features if task is support else None, weights.detach()
