"""MetAdapt at test time: the task's α, the flip and fine-tuning (§4.1)."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from shotlab.evaluation.params import AdaptationParams, FinetuneParams, OracleParams
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import ScaledHead, loss_and_accuracy
from shotlab.methods.metadapt.block import AdaptiveBlock, joined
from shotlab.methods.metadapt.controllers import ControlledNetwork
from shotlab.methods.metadapt.frozen import frozen, merges_kernels, replaced
from shotlab.models.learner import Learner, Support
from shotlab.training.schedules import descend


class PlainBlock(nn.Module):
    """A block with no α, such as the residual one, which is called as an `AdaptiveBlock` is."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.edges = block

    def forward(self, x: Tensor, weights: None) -> Tensor:
        """x: (episodes, images, channels, height, width)."""
        return self.edges(x.flatten(0, 1)).unflatten(0, x.shape[:2])


Block = AdaptiveBlock | PlainBlock
# What a block computes, from its input and any mixing weights.
Through = Callable[[Tensor, Tensor | None], Tensor]


class AdaptiveLearner(Learner):
    """Its features are the stem's, since the block is part of what is fitted to a task."""

    def __init__(
        self,
        network: Learner,
        params: AdaptationParams,
        finetune: FinetuneParams,
        oracle: OracleParams,
    ) -> None:
        super().__init__(network.stem)
        self.network, block = network.eval(), network.block.requires_grad_(False)
        self.searched: Block = block if isinstance(block, AdaptiveBlock) else PlainBlock(block)
        self.frozen = frozen(block) if isinstance(block, AdaptiveBlock) else self.searched
        self.params, self.finetune, self.oracle = params, finetune, oracle
        self.extra_images = oracle.extra_images if params.alpha == "oracle" else 0
        self.mirrors = params.flip or params.finetune
        merges = isinstance(block, AdaptiveBlock) and merges_kernels(block)
        self.batch = 1 if params.finetune or (params.needs_controllers and merges) else 2

    def fit(self, support: Support) -> Scorer:
        episodes = len(support.labels)
        if self.params.finetune and episodes > 1:
            scorers = [self.fit(support.episode(number)) for number in range(episodes)]
            return lambda query: torch.cat(
                [score(one) for score, one in zip(scorers, query.split(1), strict=True)]
            )

        block: Through = self.frozen
        features, weights = self.adapted(support)
        if self.params.finetune:
            assert support.mirrored is not None
            head, features = self.network.head, None
            block = finetuned(
                self.searched, head, support, support.mirrored, weights, self.finetune
            )
        return self._scorer(block, support, weights, features)

    def _scorer(
        self,
        block: Through,
        support: Support,
        weights: Tensor | None,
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
        head = copy.copy(self.network.head)
        head.prior *= 1 + self.params.flip  # Mirror images must not outweigh the prior.
        score = head.fit(features, labels, support.way)
        return lambda query: score(block(query, weights))

    def adapted(self, support: Support) -> tuple[Tensor | None, Tensor | None]:
        """The (episodes or 1, edges, operations) mixing weights, after the block's output for the
        support if that came on the way. The controllers see the support unflipped.

        With no weights, a block takes its own.
        """
        if self.params.alpha == "fixed":
            return None, None
        assert isinstance(self.frozen, AdaptiveBlock)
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


@torch.enable_grad()
def finetuned(
    block: Block,
    head: ScaledHead,
    support: Support,
    flipped: Tensor,
    weights: Tensor | None,
    params: FinetuneParams,
) -> Through:
    """The block with a copy of its weights, trained on one episode.

    The flipped support gives the queries. α and the batch-norm statistics stay fixed.
    """
    own = {name: w.clone().requires_grad_() for name, w in block.edges.named_parameters("edges")}
    optimizer = torch.optim.SGD(
        own.values(), params.lr, params.momentum, weight_decay=params.weight_decay, fused=True
    )

    def tuned(x: Tensor, weights: Tensor | None) -> Tensor:
        return functional_call(block, own, (x, weights), tie_weights=False)

    for _ in range(params.steps):
        loss = episode_loss(tuned, head, support, flipped, support.labels, weights)
        if loss.requires_grad:  # S-MetAdapt may have picked only operations without weights.
            descend(optimizer, loss, params.lr)
    return tuned


@torch.enable_grad()
def oracle_weights(
    block: AdaptiveBlock, head: ScaledHead, support: Support, params: OracleParams
) -> Tensor:
    """(episodes, edges, operations) mixing weights, fitted with labels that no method has."""
    assert support.extra is not None
    alpha = block.alpha.detach().repeat(len(support.labels), 1, 1).requires_grad_()
    optimizer = torch.optim.Adam([alpha])
    for _ in range(params.steps):
        loss = episode_loss(
            block, head, support, support.extra.features, support.extra.labels, alpha.softmax(2)
        )
        descend(optimizer, loss * len(alpha), params.lr)
    return alpha.detach().softmax(2)


def episode_loss(
    block: Through,
    head: ScaledHead,
    support: Support,
    query: Tensor,
    query_labels: Tensor,
    weights: Tensor | None,
) -> Tensor:
    features = block(joined(support.features, query), weights)
    fitted, scored = features.tensor_split([support.labels.shape[1]], dim=1)
    return loss_and_accuracy(head(fitted, support.labels, scored, support.way), query_labels)[0]
