"""The search (§3.3): alternating steps on α and on w, each on its fold of the training set."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim import Adam, Optimizer

from shotlab.core.hashing import derive_seed
from shotlab.heads.scaled import ScaledHead, loss_and_accuracy
from shotlab.methods.metadapt.bilevel import Gradient, first_order, second_order
from shotlab.methods.metadapt.block import AdaptiveBlock, joined
from shotlab.methods.metadapt.features import StemFeatures, Tasks
from shotlab.methods.metadapt.folds import folds_of
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import SearchParams
from shotlab.training.loop import Point
from shotlab.training.schedules import cosine, rate, sgd, step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches

ALPHA = "block.alpha"


class BlockAndHead(nn.Module):
    """All that the search trains: the block and the head's scale."""

    def __init__(self, block: nn.Module, head: ScaledHead) -> None:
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

    def pure_loss(self, tasks: Tasks, w: Sequence[Tensor], alpha: Tensor) -> Tensor:
        """The loss at other weights, with throwaway batch statistics."""
        state = {name: value.clone() for name, value in self.named_buffers()}
        state |= dict(zip(self.weights(), w, strict=True)) | {ALPHA: alpha}
        return functional_call(self, state, (tasks,), tie_weights=False)[0]

    def gradient(self, tasks: Tasks, batch: MicroBatches, seed: int) -> Gradient:
        """The gradient of `pure_loss` as a function, which has the same noise at every call."""

        def at(w: Sequence[Tensor], alpha: Tensor) -> list[Tensor]:
            wanted = [value for value in (alpha, *w) if value.requires_grad]
            with seeded(seed):
                return batch.mean(
                    lambda part: torch.autograd.grad(self.pure_loss(tasks[part], w, alpha), wanted)
                )

        return at


class SearchJob:
    """The search. With `alpha_update: none`, α stays where it starts: uniform, or at `alpha`."""

    def __init__(
        self, features: StemFeatures, params: SearchParams, seed: int, alpha: Tensor | None = None
    ) -> None:
        self.features, self.params, self.seed = features, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        with seeded(derive_seed(seed, "search")):
            self.network = SearchedNetwork(
                features.pretrained.pretrain, params, features.pretrained.hub
            )
        features.hardware.place(self.network).start_from(features.pretrained, alpha)
        self.network.use_compiled()
        self.model = BlockAndHead(self.network.block, self.network.head)
        self.batch = MicroBatches(
            self.model, features.hardware.team, params.episodes_per_step, params.micro_batches
        )

        self.w_optimizer = sgd(self.model.weights().values(), params)
        self.optimizers: list[Optimizer] = [self.w_optimizer]
        self.w_fold, self.alpha_fold, _ = folds_of(features.classes, params, seed)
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
        metrics = self.features.hardware.autocast()(lambda part: self.model(w_tasks[part]))
        with seeded(derive_seed(self.seed, "w noise", step)):
            loss, accuracy = self.batch.backward([self.w_optimizer], metrics)
        # α looks ahead by the very step that w then takes, so one gradient serves both.
        if params.alpha_update != "none":
            self.alpha.grad = self.alpha_gradient(w_tasks, step)
            step_at(self.alpha_optimizer, cosine(params.alpha_lr, params.alpha_lr_end, done))
        step_at(self.w_optimizer, rate(params, step))  # Eq. 4
        return {"train_loss": loss, "train_accuracy": accuracy}

    def alpha_gradient(self, w_tasks: Tasks, step: int) -> Tensor:
        """What α follows, once w has its gradient. bfloat16 would round the difference away."""

        def gradient(tasks: Tasks, name: str) -> Gradient:
            return self.model.gradient(tasks, self.batch, derive_seed(self.seed, name, step))

        of_alpha_loss = gradient(self._tasks(self.alpha_fold, "alpha", step), "alpha noise")
        tf32 = self.features.hardware.tf32
        if self.params.alpha_update == "first_order":
            with tf32():
                return first_order(of_alpha_loss, list(self.model.weights().values()), self.alpha)
        of_w_loss, lr = gradient(w_tasks, "w noise"), rate(self.params, step)
        return second_order(
            of_w_loss, of_alpha_loss, self.w_optimizer, self.alpha, lr, lower_precision=tf32
        )

    def validate(self) -> Point:
        self.model.eval()
        features = self.features.hardware.in_batches(self.model.block, self.features.val)
        return self.features.validation.score(features, self.model.head)

    def _tasks(self, fold: Sequence[np.ndarray], name: str, step: int) -> Tasks:
        seed = derive_seed(self.seed, name, step)
        return self.features.tasks(fold, self.params.episode, self.params.episodes_per_step, seed)
