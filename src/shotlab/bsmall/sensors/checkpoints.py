"""Checkpoints from which all nodes resume at the same step."""

import math
from pathlib import Path

import torch
import torch.distributed as dist

from shotlab.training.checkpoints import Checkpoint, State
from shotlab.training.loop import Job


class NodeCheckpoint(Checkpoint):
    """Saved at validations alone. A node keeps its older one until all have the newer."""

    seconds_between = math.inf

    def __init__(self, folder: Path, job: Job) -> None:
        super().__init__(None, job.model, job.optimizers)
        self.folder = folder / f"node-{dist.get_rank()}"

    def save(self, state: State) -> None:
        self.path = self.folder / f"{state.step}.pt"
        super().save(state)
        dist.barrier()
        for older in set(self.folder.glob("*.pt")) - {self.path}:
            older.unlink()

    def restore(self) -> State:
        step = torch.tensor(max((int(path.stem) for path in self.folder.glob("*.pt")), default=-1))
        dist.all_reduce(step, dist.ReduceOp.MIN)
        self.path = self.folder / f"{step.item()}.pt"
        return super().restore()
