"""A trained Conv-4 at test time."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.errors import ShotlabError
from shotlab.heads.head import Scorer
from shotlab.methods.bsmall.compiled.learner import CompiledLearner, compiles
from shotlab.methods.bsmall.maml import MetaLearner, Tasks, Weights
from shotlab.methods.bsmall.networks import criterion
from shotlab.methods.bsmall.params import ClassificationParams
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.methods.bsmall.variational import (
    PRUNE_ABOVE,
    Prunable,
    every_log_alpha,
    prunable_layers,
    replace_layers,
)
from shotlab.models.learner import Learner, Support
from shotlab.training.device import Hardware
from shotlab.training.seeding import seeded


class AdaptedLearner(Learner):
    """If `transductive`, batch norm uses the queries' own statistics, as the paper's does."""

    batch = 10

    def __init__(self, model: SparseModel, *, transductive: bool) -> None:
        super().__init__()
        self.model, self.transductive, self.network = model, transductive, model.network
        self.resolution = model.architecture.size

    @classmethod
    def load(cls, path: Path) -> Self:
        """A stored sparse model, with inductive batch norm, so that no query affects another."""
        if (model := SparseModel.load(path)).architecture.size is None:
            raise ShotlabError(f"{path} fits sinusoids, and cannot label images.")
        return cls(model, transductive=False)

    def fit(self, support: Support) -> Scorer:
        predictors = [
            self.model.adapt(images, labels, transductive=self.transductive)
            for images, labels in zip(support.features, support.labels, strict=True)
        ]
        return lambda query: torch.stack(
            [predict(images) for predict, images in zip(predictors, query, strict=True)]
        )


class CompiledAdaptedLearner(AdaptedLearner):
    def __init__(self, model: SparseModel, *, transductive: bool) -> None:
        super().__init__(model, transductive=transductive)
        replace_layers(network := copy.deepcopy(model.network), Prunable)
        for name, layer in prunable_layers(network).items():
            layer.alive.copy_(model.masks[f"{name}.weight"])
        self.learner = CompiledLearner(
            network, criterion(model.architecture), model.steps, model.lr
        )

    def fit(self, support: Support) -> Scorer:
        known = 0 if self.transductive else support.labels.shape[1]

        def score(query: Tensor) -> Tensor:
            images = torch.cat([support.features[:, :known], query], 1)
            return self.learner.outputs(support.features, support.labels, images, known)[:, known:]

        return score


class NoisyLearner(Learner):
    """As the authors' code tests: training's inner steps, and a noisy pass over the queries."""

    batch, transductive = 10, True

    def __init__(self, trained: MetaLearner, steps: int, kl_weight: float) -> None:
        super().__init__()
        self.learner = replace(trained, inner_steps=steps, first_order=True)
        self.kl_weight = kl_weight
        trained.model.train()

    def fit(self, support: Support) -> Scorer:
        def score(query: Tensor) -> Tensor:
            unknown = support.labels.new_zeros(query.shape[:2])
            tasks = Tasks(support.features, support.labels, query, unknown)
            with seeded(derive_seed("test noise", int(support.features.sum()))):
                return self.learner.meta_loss(tasks, self.kl_weight)[1].detach()

        return score

    @torch.no_grad()
    def adapted_sparsity(self, support: Tensor, labels: Tensor) -> float:
        """The percentage of weights with log α > 3 after adapting, which their code reports."""
        with seeded(derive_seed("test noise", int(support.sum()))):
            start: Weights = dict(self.learner.model.named_parameters())
            weights = self.learner.adapted(start, support, labels, self.kl_weight)
        return 100 * (every_log_alpha(weights) > PRUNE_ABOVE).float().mean().item()


def adapted_learner(
    model: SparseModel, params: ClassificationParams, hardware: Hardware, *, transductive: bool
) -> Learner:
    kind = CompiledAdaptedLearner if compiles(params, hardware) else AdaptedLearner
    return kind(model, transductive=transductive)
