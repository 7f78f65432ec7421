"""Training the controllers with all else frozen, and measuring what they then do to α."""

from collections.abc import Callable
from statistics import fmean, stdev
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.core.hashing import derive_seed
from shotlab.heads.scaled import loss_and_accuracy
from shotlab.methods.metadapt.controllers import ControlledNetwork
from shotlab.methods.metadapt.features import StemFeatures, Tasks
from shotlab.methods.metadapt.folds import folds_of
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import ControllerParams
from shotlab.training.loop import Point
from shotlab.training.schedules import rate, sgd, step_at
from shotlab.training.seeding import seeded
from shotlab.training.team import MicroBatches

TASKS = 20
# The factors on the logits that `sharpness` chooses from.
FACTORS = 2 ** (torch.arange(-12, 21) / 4)


class ControllerJob:
    """The controllers' training, with episodes of each shot a step. `build` makes the network."""

    def __init__(
        self,
        features: StemFeatures,
        searched: SearchedNetwork,
        params: ControllerParams,
        seed: int,
        build: Callable[..., ControlledNetwork] = ControlledNetwork,
    ) -> None:
        self.features, self.params, self.seed = features, params, seed
        self.steps, self.validate_every = params.steps, params.validate_every
        self.classes = folds_of(features.classes, searched.search, seed).controllers
        with seeded(derive_seed(seed, "controllers")):
            self.network = build(searched.pretrain, searched.search, params, searched.hub)
        self.model = features.hardware.place(self.network).eval().controllers
        self.network.load_state_dict(self.network.state_dict() | searched.state_dict())
        self.optimizers = [sgd((w for w in self.model.parameters() if w.requires_grad), params)]
        self.batch = MicroBatches(
            self.model, features.hardware.team, params.episodes_per_step, params.micro_batches
        )
        self.validation = features.validation.changed(
            way=params.way, shots=params.shots, episodes=params.validation_episodes
        )
        self.sharpness = {shot: self._sharpness(shot) for shot in params.shots}

    def step(self, step: int) -> dict[str, Tensor]:
        def metrics(part: slice) -> tuple[Tensor, Tensor, Tensor]:
            by_shot = [self._loss(shot, step, part) for shot in self.params.shots]
            losses, accuracies = map(torch.stack, zip(*by_shot, strict=True))
            return losses.sum(), losses.mean(), accuracies.mean()

        self.model.train()
        _, loss, accuracy = self.batch.backward(self.optimizers, metrics)
        step_at(self.optimizers[0], rate(self.params, step))
        return {"train_loss": loss, "train_accuracy": accuracy}

    def validate(self) -> Point:
        self.model.eval()
        return self.validation.score(self.features.val, self.network.classify, batch=2)

    @torch.no_grad()
    def _sharpness(self, shot: int) -> Tensor:
        """The factor on the searched model's logits that gives the lowest loss at that shot.

        The head's scale suits the search's shot alone. At another, controllers would learn to
        make up for it, at the cost of accuracy. The factor itself changes no label.
        """
        seed, network = derive_seed(self.seed, "sharpness", shot), self.network
        tasks = self.features.tasks(self.classes, self.params.shape(shot), TASKS, seed)
        support, query = (
            self.features.hardware.in_batches(network.block, x.flatten(0, 1)).unflatten(
                0, x.shape[:2]
            )
            for x in (tasks.support, tasks.query)
        )
        logits = network.head(support, tasks.support_labels, query, tasks.way)
        factors = FACTORS.to(logits)
        losses = [loss_and_accuracy(one * logits, tasks.query_labels)[0] for one in factors]
        return factors.take(torch.stack(losses).argmin())

    def _loss(self, shot: int, step: int, part: slice) -> tuple[Tensor, Tensor]:
        tasks = self.features.tasks(
            self.classes,
            self.params.shape(shot),
            self.params.episodes_per_step,
            derive_seed(self.seed, "controllers", shot, step),
        )[part]
        with self.features.hardware.autocast():
            logits = self.network.classify(
                tasks.support, tasks.support_labels, tasks.query, tasks.way
            )
        return loss_and_accuracy(self.sharpness[shot] * logits, tasks.query_labels)


@torch.no_grad()
def adaptation_summary(job: ControllerJob, shot: int) -> dict[str, Any]:
    """Over a few validation tasks of that shot: the first task's weights, and two distances.

    A distance is the share of an edge's weight that sits on other operations, averaged over edges
    and tasks. `shift` is measured from the searched weights, and `spread` from the tasks' mean.
    """
    network, episodes = job.network.eval(), job.validation.episodes[shot]
    rows = episodes.support[:TASKS]
    labels = job.features.hardware.tensor(episodes.support_labels[:TASKS])
    _, adapted = network.adapt(
        job.features.hardware.take(job.features.val, rows), labels, episodes.way
    )
    searched = network.block.mixing_weights(network.block.alpha)
    return {
        "shot": shot,
        "tasks": len(rows),
        "operations": network.block.names,
        "searched": searched.tolist(),
        "adapted": adapted[0].tolist(),
        "shift": (adapted - searched).abs().sum(2).mean().item() / 2,
        "spread": (adapted - adapted.mean(0)).abs().sum(2).mean().item() / 2,
    }


@torch.no_grad()
def own_and_other(network: ControlledNetwork, tasks: Tasks) -> Tensor:
    """(2, episodes, Q, way) logits: with each task's own α, and with that of the task before."""
    network.eval()
    each = [tasks[number : number + 1] for number in range(len(tasks.support))]
    weights = [network.adapt(one.support, one.support_labels, one.way)[1] for one in each]

    def logits(task: Tasks, alpha: Tensor) -> Tensor:
        support, query = (network.block(x, alpha) for x in (task.support, task.query))
        return network.head(support, task.support_labels, query, task.way)

    sources = weights, weights[-1:] + weights[:-1]
    return torch.stack([torch.cat([*map(logits, each, source)]) for source in sources])


def own_alpha_gain(job: ControllerJob, shot: int) -> tuple[float, float]:
    """What another task's α adds to a training task's loss, and the standard error of that.

    Each seed draws its own tasks, so that the seeds' errors are independent.
    """
    count = max(job.params.check_tasks or min(job.params.validation_episodes, 100), 2)
    seed = derive_seed(job.seed, "own", shot)
    tasks = job.features.tasks(job.classes, job.params.shape(shot), count, seed)
    own, other = (
        F.cross_entropy(logits.mT, tasks.query_labels, reduction="none").mean(1)
        for logits in job.sharpness[shot] * own_and_other(job.network, tasks)
    )
    gains = (other - own).tolist()
    return fmean(gains), stdev(gains) / count**0.5
