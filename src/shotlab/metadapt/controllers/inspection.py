"""What trained controllers do to the mixing weights, for the report."""

from typing import Any

import torch

from shotlab.metadapt.controllers.job import ControllerJob

TASKS = 20


@torch.no_grad()
def adaptation_summary(job: ControllerJob) -> dict[str, Any]:
    """Over a few validation tasks at the lowest shot: the first task's weights, and two distances.

    A distance is the share of an edge's weight that sits on other operations, averaged over edges
    and tasks. `shift` is measured from the searched weights, and `spread` from the tasks' mean.
    """
    network, shot = job.network.eval(), min(job.params.shots)
    episodes = job.validation.episodes[shot]
    rows = episodes.support[:TASKS]
    labels = job.features.hardware.tensor(episodes.labels(rows))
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
