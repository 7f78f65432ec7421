"""K-shot regression of sine waves (§4.1)."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap

from shotlab.core.hashing import derive_seed, digest
from shotlab.methods.bsmall.maml import Tasks
from shotlab.methods.bsmall.networks import build
from shotlab.methods.bsmall.params import Architecture, MetaParams
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.training.device import Hardware
from shotlab.training.loop import Point

AMPLITUDE, PHASE, DOMAIN = (0.1, 5.0), (0.0, math.pi), (-5.0, 5.0)
FINGERPRINT = digest(AMPLITUDE, PHASE, DOMAIN)
VALIDATION_POINTS = 100


@dataclass(frozen=True)
class Waves:
    """Sine waves, as (tasks, 1, 1) arrays. Drawing more waves or points leaves the first alone."""

    amplitude: np.ndarray
    phase: np.ndarray
    seed: int

    @classmethod
    def draw(cls, count: int, seed: int) -> Self:
        low, high = zip(AMPLITUDE, PHASE, strict=True)
        drawn = np.random.default_rng([seed, 0]).uniform(low, high, (count, 1, 1, 2))
        return cls(drawn[..., 0], drawn[..., 1], seed)

    def at(self, x: np.ndarray) -> np.ndarray:
        return self.amplitude * np.sin(x - self.phase)

    def tasks(self, shot: int, queries: int, hardware: Hardware) -> Tasks:
        support, query = (
            np.random.default_rng([self.seed, part]).uniform(*DOMAIN, (len(self.phase), points, 1))
            for part, points in ((1, shot), (2, queries))
        )
        parts = (support, self.at(support), query, self.at(query))
        return Tasks(*(hardware.tensor(part.astype(np.float32)) for part in parts))


@torch.no_grad()
def fits(model: SparseModel, tasks: Tasks, steps: int) -> Tensor:
    """(tasks, steps + 1, queries, 1): the predictions after 0 to `steps` steps."""

    def of_task(task: Tasks) -> Tensor:
        path = islice(model.adapting(task.support, task.support_targets), steps + 1)
        return torch.stack([model.outputs(weights, task.query) for weights in path])

    return vmap(of_task, chunk_size=100)(tasks)


def errors(model: SparseModel, tasks: Tasks, steps: int) -> np.ndarray:
    """(tasks, steps + 1) mean squared errors. A task whose adaptation diverges gets infinity."""
    squares = (fits(model, tasks, steps) - tasks.query_targets[:, None]).square()
    return squares.mean((2, 3)).nan_to_num(torch.inf, torch.inf).double().cpu().numpy()


class Sinusoids:
    score, minimise = "val_mse", True

    def __init__(self, params: MetaParams, hardware: Hardware) -> None:
        self.params, self.hardware = params, hardware
        self.architecture = Architecture(kind="mlp", width=params.width)
        waves = Waves.draw(params.validation_tasks, derive_seed("selection"))
        self.validation = waves.tasks(params.shot, VALIDATION_POINTS, hardware)

    def network(self) -> nn.Module:
        return build(self.architecture)

    def tasks(self, seed: int) -> Tasks:
        waves = Waves.draw(self.params.tasks_per_step, seed)
        return waves.tasks(self.params.shot, self.params.queries, self.hardware)

    def validate(self, model: SparseModel) -> Point:
        return {self.score: float(errors(model, self.validation, model.steps)[:, -1].mean())}
