"""Checkpoints from which all nodes resume at the same step."""

import math
from pathlib import Path

import torch
import torch.distributed as dist

from shotlab.core.storage import atomic
from shotlab.training.checkpoints import Checkpoint, State, is_whole
from shotlab.training.loop import Job
from shotlab.training.team import Team


class NodeCheckpoint(Checkpoint):
    """Each node has its own, saved at validations alone. It keeps the last two that all have."""

    seconds_between = math.inf

    def __init__(self, folder: Path, job: Job) -> None:
        super().__init__(None, job.model, job.optimizers, Team())
        self.own = folder / f"node-{dist.get_rank()}"

    def save(self, state: State) -> None:
        with atomic(self.own / f"{state.step}.pt") as scratch:
            self.write(state, scratch)
        dist.barrier()
        for step in [step for step in self._steps() if step <= state.step][:-2]:
            (self.own / f"{step}.pt").unlink()

    def restore(self) -> State:
        whole = [step for step in self._steps() if is_whole(self.own / f"{step}.pt")]
        newest = torch.tensor(max(whole, default=-1))
        dist.all_reduce(newest, dist.ReduceOp.MIN)
        everywhere = torch.tensor(int(int(newest) in whole))
        dist.all_reduce(everywhere, dist.ReduceOp.MIN)
        return self.read((self.own / f"{newest}.pt").read_bytes() if everywhere else b"")

    def _steps(self) -> list[int]:
        return sorted(int(path.stem) for path in self.own.glob("*.pt"))
