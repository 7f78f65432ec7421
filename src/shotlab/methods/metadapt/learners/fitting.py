"""The two things that are fitted by gradient steps at test time."""

import copy

import torch
from torch import Tensor

from shotlab.evaluation.params import FinetuneParams, OracleParams
from shotlab.heads.scaled import ScaledHead, loss_and_accuracy
from shotlab.methods.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.models.learner import Support
from shotlab.training.schedules import descend


@torch.enable_grad()
def finetuned(
    block: AdaptiveBlock,
    head: ScaledHead,
    support: Support,
    flipped: Tensor,
    weights: Tensor,
    params: FinetuneParams,
) -> AdaptiveBlock:
    """A copy of the block, trained on one episode with its flipped support as the queries.

    α and the batch-norm statistics stay fixed.
    """
    block = copy.deepcopy(block)
    optimizer = torch.optim.SGD(
        block.edges.requires_grad_().parameters(),
        params.lr,
        params.momentum,
        weight_decay=params.weight_decay,
    )
    for _ in range(params.steps):
        loss = episode_loss(block, head, support, flipped, support.labels, weights)
        if loss.requires_grad:  # S-MetAdapt may have picked only operations without weights.
            descend(optimizer, loss, params.lr)
    return block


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
    block: AdaptiveBlock,
    head: ScaledHead,
    support: Support,
    query: Tensor,
    query_labels: Tensor,
    weights: Tensor,
) -> Tensor:
    features = block(joined(support.features, query), weights)
    fitted, scored = features.tensor_split([support.labels.shape[1]], dim=1)
    return loss_and_accuracy(head(fitted, support.labels, scored, support.way), query_labels)[0]
