"""Starting the nodes as processes of this machine."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shotlab.core.storage import read_json, write_json
from shotlab.errors import ShotlabError
from shotlab.methods.bsmall.sensors import node
from shotlab.methods.bsmall.sensors.params import SensorRun, neighbours_in
from shotlab.training.team import loopback_interface

# Imported, not only named, so that a stage's checkpoints are tied to the nodes' code.
NODE = node.__name__


def run_network(runs: Mapping[str, SensorRun], folder: Path) -> dict[str, dict[str, Any]]:
    """Train `runs`, which share a graph, one after another, and return their curves.

    `folder` keeps the checkpoints, and gets node 0's model as `<run>/model.safetensors`.
    """
    (nodes,) = {len(neighbours_in(run.links)) for run in runs.values()}
    plan = {"owner": os.getpid(), "runs": {name: run.model_dump() for name, run in runs.items()}}
    write_json(folder / "plan.json", "record", plan)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, f"--nproc-per-node={nodes}", "-m", NODE, str(folder)]
    environment = {"GLOO_SOCKET_IFNAME": loopback_interface(), **os.environ, "OMP_NUM_THREADS": "1"}
    if subprocess.run(command, env=environment, check=False).returncode:
        raise ShotlabError(
            "A node of the sensor network stopped, for the reason above.\n"
            "Run the same command again to carry on from the last checkpoint."
        )
    return {name: read_json(folder / name / "result.json", "record") for name in runs}
