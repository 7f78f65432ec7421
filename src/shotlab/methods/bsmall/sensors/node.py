"""The program that `torchrun` starts on each node. Its argument is the folder with the plan."""

import io
import logging
import sys
from contextlib import redirect_stderr
from datetime import timedelta
from pathlib import Path

import psutil
import torch.distributed as dist

from shotlab.core.storage import read_json, write_json
from shotlab.errors import ShotlabError
from shotlab.methods.bsmall.sensors.checkpoints import NodeCheckpoint
from shotlab.methods.bsmall.sensors.job import NodeJob
from shotlab.methods.bsmall.sensors.params import SensorRun
from shotlab.methods.bsmall.sinusoids import FINGERPRINT, Sinusoids
from shotlab.training.loop import Point, Session, train

PATIENCE = timedelta(seconds=25)


def main(folder: Path) -> None:
    plan = read_json(folder / "plan.json", "record")
    dist.init_process_group("gloo", timeout=PATIENCE)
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
