"""Alternating steps on α and on w, each on its own half of the training images."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim import Adam, Optimizer

from shotlab.data.episodes import halves
from shotlab.hashing import derive_seed
from shotlab.heads.head import Head, loss_and_accuracy
from shotlab.metadapt.block.dag import AdaptiveBlock, joined
from shotlab.metadapt.search.bilevel import Loss, first_order, second_order
from shotlab.metadapt.search.features import StemFeatures, Tasks
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.metadapt.search.params import SearchParams
from shotlab.training.device import in_batches, seeded
from shotlab.training.loop import Point
from shotlab.training.schedules import cosine, descend, rate, sgd, step_at

ALPHA = "block.alpha"


class Top(nn.Module):
    """All that the search trains: the block and the head's scale."""

    def __init__(self, block: nn.Module, head: Head) -> None:
        super().__init__()
        self.block, self.head = block, head

    def forward(self, tasks: Tasks) -> tuple[Tensor, Tensor]:
        """Loss and accuracy on the queries."""
        images = joined(tasks.support, tasks.query)
        features = self.block(images.flatten(0, 1)).unflatten(0, images.shape[:2])
        support, query = features.tensor_split([tasks.support.shape[1]], dim=1)
        logits = self.head(support, tasks.support_labels, query, tasks.way)
        return loss_and_accuracy(logits, tasks.query_labels)

    def weights(self) -> dict[str, Tensor]:
        """w: every parameter but α."""
        return {name: value for name, value in self.named_parameters() if name != ALPHA}

    def pure_loss(self, tasks: Tasks, seed: int) -> Loss:
        """The loss as a function of w and α, with fixed noise and throwaway batch statistics."""
        names = list(self.weights())

        def loss(w: Sequence[Tensor], alpha: Tensor) -> Tensor:
            state = {name: value.clone() for name, value in self.named_buffers()}
            state |= dict(zip(names, w, strict=True)) | {ALPHA: alpha}
            with seeded(seed):
                return functional_call(self, state, (tasks,))[0]

        return loss


class SearchJob:
    """With `alpha_update: none`, α stays where it starts: uniform, or at `alpha`."""

    def __init__(
        self, features: StemFeatures, params: SearchParams, seed: int, alpha: Tensor | None = None
    ) -> None:
        self.features, self.params, self.seed = features, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        with seeded(derive_seed(seed, "search")):
            self.network = SearchedNetwork(features.pretrained.pretrain, params)
        features.hardware.place(self.network).start_from(features.pretrained, alpha)
        self.model = Top(self.network.block, self.network.head)

        self.w_optimizer = sgd(self.model.weights().values(), params)
        self.optimizers: list[Optimizer] = [self.w_optimizer]
        half, self.alpha_fold = halves(features.classes, derive_seed(seed, "folds"))
        self.w_fold = half if params.w_images == "half" else features.classes
        if params.alpha_update != "none":
            self.alpha = self.model.get_parameter(ALPHA)
            self.alpha_optimizer = Adam(
                [self.alpha],
                betas=(params.alpha_beta1, params.alpha_beta2),
                weight_decay=params.alpha_weight_decay,
            )
            self.optimizers.append(self.alpha_optimizer)

    def step(self, step: int) -> dict[str, Tensor]:
        params, done = self.params, step / self.steps
        self.model.train()
        if isinstance(block := self.model.block, AdaptiveBlock):
            fall = params.temperature_end / params.temperature
            block.temperature.fill_(params.temperature * fall**done)

        w_tasks = self._tasks(self.w_fold, "w", step)
        if params.alpha_update != "none":
            self.alpha.grad = self.alpha_gradient(w_tasks, step)
            step_at(self.alpha_optimizer, cosine(params.alpha_lr, params.alpha_lr_end, done))
        with self.features.hardware.autocast():
            loss, accuracy = self.model(w_tasks)
        descend(self.w_optimizer, loss, rate(params, step))  # Eq. 4
        return {"train_loss": loss, "train_accuracy": accuracy}

    def alpha_gradient(self, w_tasks: Tasks, step: int) -> Tensor:
        """Always in float32: bfloat16 would round the finite difference away."""
        alpha_tasks = self._tasks(self.alpha_fold, "alpha", step)
        alpha_loss = self.model.pure_loss(alpha_tasks, derive_seed(self.seed, "alpha noise", step))
        if self.params.alpha_update == "first_order":
            return first_order(alpha_loss, list(self.model.weights().values()), self.alpha)
        w_loss = self.model.pure_loss(w_tasks, derive_seed(self.seed, "w noise", step))
        return second_order(
            w_loss, alpha_loss, self.w_optimizer, self.alpha, rate(self.params, step)
        )

    def validate(self) -> Point:
        self.model.eval()
        features = in_batches(self.model.block, self.features.val)
        return self.features.validation.score(features, self.model.head)

    def _tasks(self, fold: Sequence[np.ndarray], name: str, step: int) -> Tasks:
        seed = derive_seed(self.seed, name, step)
        return self.features.tasks(fold, self.params.episode, self.params.episodes_per_step, seed)
