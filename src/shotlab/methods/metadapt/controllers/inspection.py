"""What trained controllers do to the mixing weights, for the report."""

from statistics import fmean, stdev
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.core.hashing import derive_seed
from shotlab.methods.metadapt.controllers.job import ControllerJob
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.search.features import Tasks

TASKS = 20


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
    tasks = job.features.tasks(job.features.classes, job.params.shape(shot), count, seed)
    own, other = (
        F.cross_entropy(logits.mT, tasks.query_labels, reduction="none").mean(1)
        for logits in own_and_other(job.network, tasks)
    )
    gains = (other - own).tolist()
    return fmean(gains), stdev(gains) / count**0.5
