"""A searched network as a learner that adapts its block to each task."""

import torch
from torch import Tensor

from shotlab.evaluation.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.heads.head import Scorer
from shotlab.methods.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.methods.metadapt.block.frozen import frozen, merges_kernels, replaced
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.learners.fitting import episode_loss, finetuned, oracle_weights
from shotlab.models.learner import Learner, Support


class AdaptiveLearner(Learner):
    """Its features are the stem's, since the block is part of what is fitted to a task."""

    def __init__(
        self,
        network: Learner,
        params: AdaptationParams,
        finetune: FinetuneParams,
        oracle: OracleParams,
    ) -> None:
        assert isinstance(network.block, AdaptiveBlock)
        super().__init__(network.stem)
        self.network, self.searched = network.eval(), network.block
        self.frozen = frozen(self.searched.requires_grad_(False))
        self.params, self.finetune, self.oracle = params, finetune, oracle
        self.extra_images = oracle.extra_images if params.alpha == "oracle" else 0
        self.mirrors = params.flip or params.finetune
        singly = params.finetune or (params.needs_controllers and merges_kernels(self.searched))
        self.batch = 1 if singly else 2

    def fit(self, support: Support) -> Scorer:
        episodes = len(support.labels)
        if self.params.finetune and episodes > 1:
            scorers = [self.fit(support.episode(number)) for number in range(episodes)]
            return lambda query: torch.cat(
                [score(one) for score, one in zip(scorers, query.split(1), strict=True)]
            )

        block, (features, weights) = self.frozen, self.adapted(support)
        if self.params.finetune:
            assert support.mirrored is not None
            head, features = self.network.head, None
            block = finetuned(
                self.searched, head, support, support.mirrored, weights, self.finetune
            )
        return self._scorer(block, support, weights, features)

    def _scorer(
        self,
        block: AdaptiveBlock,
        support: Support,
        weights: Tensor,
        features: Tensor | None = None,
    ) -> Scorer:
        """`features` is the block's output for the support, if that is known."""
        labels = support.labels
        if self.params.flip:
            assert support.mirrored is not None
            labels = labels.repeat(1, 2)
            if features is None:
                features = block(joined(support.features, support.mirrored), weights)
            else:
                features = joined(features, block(support.mirrored, weights))
        if features is None:
            features = block(support.features, weights)
        score = self.network.head.fit(features, labels, support.way)
        return lambda query: score(block(query, weights))

    def adapted(self, support: Support) -> tuple[Tensor | None, Tensor]:
        """The (episodes or 1, edges, operations) mixing weights, after the block's output for the
        support if that came on the way. The controllers see the support unflipped.
        """
        if self.params.alpha == "fixed":
            return None, self.searched.mixing_weights(self.searched.alpha.detach()[None])
        if self.params.alpha == "oracle":
            return None, oracle_weights(self.frozen, self.network.head, support, self.oracle)
        task = support.other if self.params.alpha == "shuffled" else support
        assert task is not None
        assert isinstance(self.network, ControlledNetwork)
        network = replaced(self.network, "block", self.frozen)
        features, weights = network.adapt(task.features, task.labels, task.way)
        return features if task is support else None, weights.detach()

    @torch.no_grad()
    def finetuning_effect(self, support: Support, query: Tensor) -> tuple[float, float]:
        """For one episode: the share by which its loss falls, and that of labels which change."""
        head, flipped, weights = self.network.head, support.mirrored, self.adapted(support)[1]
        assert flipped is not None
        losses, guesses = [], []
        for block in (
            self.searched,
            finetuned(self.searched, head, support, flipped, weights, self.finetune),
        ):
            losses.append(
                episode_loss(block, head, support, flipped, support.labels, weights).item()
            )
            guesses.append(self._scorer(block, support, weights)(query).argmax(2))
        return 1 - losses[1] / max(losses[0], 1e-12), (
            guesses[0] != guesses[1]
        ).float().mean().item()
