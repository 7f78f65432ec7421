"""Meta-training on a network of sensors that share no data (§4.3), with a process for each.

`torchrun` starts this module on each node. Its argument is the folder with the plan.
"""

import io
import logging
import math
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import redirect_stderr
from datetime import timedelta
from pathlib import Path
from typing import Any

import psutil
import torch
import torch.distributed as dist
from torch import Tensor, nn

from shotlab.core.storage import atomic, read_json, write_json
from shotlab.errors import ShotlabError
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.radio import Radio, fill, flattened
from shotlab.methods.bsmall.sensor_params import SensorRun, neighbours_in
from shotlab.methods.bsmall.sinusoids import FINGERPRINT, Sinusoids
from shotlab.methods.bsmall.variational import variational_layers
from shotlab.training.checkpoints import Checkpoint, State, is_whole
from shotlab.training.device import Hardware
from shotlab.training.loop import Job, Point, Session, train
from shotlab.training.team import Team, loopback_interface

CENTRE = 0
TIMEOUT = timedelta(seconds=25)


def metropolis(neighbours: list[list[int]], node: int) -> list[float]:
    """A node's weight for each neighbour. They are symmetric, so averaging keeps the mean."""
    return [1 / (1 + max(len(neighbours[node]), len(neighbours[n]))) for n in neighbours[node]]


class NodeJob:
    """One node's training. All start alike, and only `neighbours` keeps to the graph's links."""

    def __init__(self, run: SensorRun) -> None:
        self.run, self.node, self.graph = run, dist.get_rank(), neighbours_in(run.links)
        self.others = [node for node in range(len(self.graph)) if node != self.node]
        self.local = MetaJob(Sinusoids(run.meta, Hardware()), run.dropout, run.seed)
        self.steps, self.validate_every = self.local.steps, self.local.validate_every
        self.optimizers, self.weights = self.local.optimizers, list(self.local.model.parameters())
        self.model = nn.ModuleDict({"network": self.local.model})
        self.model.register_buffer("sent", torch.zeros((), dtype=torch.long))
        self.radio = Radio(self.local.model, self.model.get_buffer("sent"))

    def step(self, step: int) -> dict[str, Tensor]:
        metrics = self.local.backward(step, self.node)
        getattr(self, f"_{self.run.scheme}")(step)
        return metrics

    def validate(self) -> Point:
        """The nodes' mean, and the bytes that all have sent. This bookkeeping is not counted."""
        point = self.local.validate()
        totals = torch.tensor([*point.values(), self.radio.sent.item()], dtype=torch.float64)
        dist.all_reduce(totals)
        means = (totals[:-1] / len(self.graph)).tolist()
        return dict(zip(point, means, strict=True)) | {"bytes": totals[-1].item()}

    def _centre(self, step: int) -> None:
        """Gradients go to the fusion centre, which makes the outer step and returns the weights."""
        if self.node == CENTRE:
            gradient = flattened(self._gradients())
            self._descend([gradient, *self.radio.exchange(gradient, [], self.others)], step)
            self.radio.exchange(flattened(self.weights), self.others, [])
        else:
            (weights,) = self.radio.exchange(flattened(self._gradients()), [CENTRE], [CENTRE])
            fill(self.weights, weights)

    def _complete(self, step: int) -> None:
        """Every node hears every gradient, sums them in one order, and makes the same step."""
        gradient = flattened(self._gradients())
        gradients = self.radio.exchange(gradient, self.others, self.others)
        gradients.insert(self.node, gradient)
        self._descend(gradients, step)

    def _neighbours(self, step: int) -> None:
        """Each node steps on its own gradient, then averages weights with its neighbours."""
        self._descend([flattened(self._gradients())], step)
        own, linked = flattened(self.weights), self.graph[self.node]
        shares = torch.tensor(metropolis(self.graph, self.node))
        theirs = torch.stack(self.radio.exchange(own, linked, linked))
        fill(self.weights, own + shares @ (theirs - own))

    def _descend(self, gradients: list[Tensor], step: int) -> None:
        fill(self._gradients(), torch.stack(gradients).mean(0))
        self.local.update(step)
        # Not at every step: most weights with log α > 3 early on are only passing through zero.
        if (step + 1) % self.run.prune_every == 0:
            for layer in variational_layers(self.model).values():
                layer.alive.copy_(layer.kept())

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.weights if weight.grad is not None]


class NodeCheckpoint(Checkpoint):
    """A node's checkpoints, saved at validations alone, from which all resume at the same step."""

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


def run_network(runs: Mapping[str, SensorRun], folder: Path) -> dict[str, dict[str, Any]]:
    """Train `runs`, which share a graph, one after another, and return their curves.

    `folder` keeps the checkpoints, and gets node 0's model as `<run>/model.safetensors`.
    """
    (nodes,) = {len(neighbours_in(run.links)) for run in runs.values()}
    plan = {"owner": os.getpid(), "runs": {name: run.model_dump() for name, run in runs.items()}}
    write_json(folder / "plan.json", "record", plan)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, f"--nproc-per-node={nodes}", "-m", __name__, str(folder)]
    environment = {"GLOO_SOCKET_IFNAME": loopback_interface(), **os.environ, "OMP_NUM_THREADS": "1"}
    if subprocess.run(command, env=environment, check=False).returncode:
        raise ShotlabError(
            "A node of the sensor network stopped, for the reason above.\n"
            "Run the same command again to carry on from the last checkpoint."
        )
    return {name: read_json(folder / name / "result.json", "record") for name in runs}


def main(folder: Path) -> None:
    plan = read_json(folder / "plan.json", "record")
    dist.init_process_group("gloo", timeout=TIMEOUT)
    if dist.get_rank() == 0:
        logging.basicConfig(level=logging.INFO, format="%(message)s")

    def stop_if_orphaned(_: Point) -> None:
        if not psutil.pid_exists(plan["owner"]):
            sys.exit("The process that started the sensor network is gone.")

    for name, run in plan["runs"].items():
        job = NodeJob(SensorRun.model_validate(run))
        session = Session(
            f"{name}, node {job.node}",
            on_point=stop_if_orphaned,
            score=Sinusoids.score,
            minimise=Sinusoids.minimise,
        )
        with redirect_stderr(io.StringIO() if job.node else sys.stderr):  # One progress bar.
            state = train(job, session, NodeCheckpoint(folder / name, job))
        if job.node == 0:
            job.local.export().save(folder / name / "model.safetensors", FINGERPRINT)
            result = {"curve": state.curve, "best": state.best, "seconds": state.seconds}
            write_json(folder / name / "result.json", "record", result)
    dist.destroy_process_group()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except ShotlabError as error:
        sys.exit(str(error))
