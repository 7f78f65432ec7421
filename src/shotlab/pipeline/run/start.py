"""From a stage's command line to its `main`."""

import argparse
import gc
import os
import pkgutil
from collections.abc import Callable
from typing import Any, Literal

from shotlab.core.lab import Lab
from shotlab.core.memory import keep_freed_memory
from shotlab.core.step import Step
from shotlab.core.storage import read_json
from shotlab.pipeline.run.failures import plain_errors
from shotlab.pipeline.tracking import background

# What several processes do: train one model together, or share out a study's trials.
Sharing = Literal["training", "trials"] | None


def run_stage(main: Callable[[Any], None], default: str | None = None) -> None:
    """Make the step that the command line names, and run `main` on it."""
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("dataset", nargs="?", default="")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--name", default="", help="the method, member or network")
    parser.add_argument("--step", default=default, required=not default, help="as in dvc.yaml")
    arguments = vars(parser.parse_args())
    with plain_errors():
        step: Step = pkgutil.resolve_name(f"shotlab.{arguments.pop('step')}")(
            Lab.read(), **arguments
        )
        if step.data and step.dataset not in step.lab.data:
            raise step.lab.error(f"{step.dataset} has no entry under data.")
        step.check()
        if step.data and step.data is not step and (record := step.data.record) and record.exists():
            step.check_episodes(read_json(record, "record")["counts"])
    keep_freed_memory()
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    background.if_killed(advice := f"{step.memory_advice} in params.yaml.")
    with plain_errors(advice):
        main(step)


def in_processes(main: Callable[[Any], None], step: Step, sharing: Sharing) -> None:
    """Run `main` here, or start this command again in the processes that `parallel` asks for."""
    parallel, started = step.lab.parallel, "LOCAL_RANK" in os.environ
    hosts = parallel.hosts if sharing == "training" else 1
    if not (sharing and (started or hosts * parallel.processes > 1)):
        return main(step)

    from shotlab.pipeline.run import processes

    if not started:
        return processes.start(parallel, hosts, step.title)
    with processes.joined(step.lab.hardware, as_team=sharing == "training") as team:
        if team.rank:
            background.mute()
        return main(step)
