"""From a stage's command line to its `main`."""

import argparse
import gc
import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from shotlab.errors import ShotlabError
from shotlab.memory import keep_freed_memory
from shotlab.pipeline import provenance, tracker
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.episode_checks import check_episodes
from shotlab.pipeline.failures import memory_advice, plain_errors
from shotlab.pipeline.layout import BSMALL, Layout
from shotlab.pipeline.names import SINUSOID
from shotlab.pipeline.params import Project
from shotlab.pipeline.stage import Stage
from shotlab.storage import read_json

# What several processes do: train one model together, or share out a study's trials.
Sharing = Literal["training", "trials"]


def run_stage(main: Callable[[Stage], None], sharing: Sharing | None = None) -> None:
    """Parse the command line, check all parameters, and run `main`."""
    script = Path(inspect.getfile(main))
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("dataset")
    parser.add_argument("seed", type=int, nargs="?")
    parser.add_argument("method", nargs="?")
    parser.add_argument("--plugin", help="the method, for a stage that all seeds share")
    parser.add_argument("--member", default="", help="one of best_members")
    parser.add_argument("--branch", choices=[BSMALL], default="")
    arguments = vars(parser.parse_args())
    arguments["method"] = arguments.pop("plugin") or arguments["method"]
    with plain_errors(memory_advice(script.stem)):
        project = load_project(Path("params.yaml"))
        stage = Stage(script, provenance.code_digest(script), project, **arguments)
        listed = [*project.bsmall.datasets, SINUSOID] if stage.branch else project.datasets
        if stage.dataset not in listed:
            raise ShotlabError(f"{stage.dataset} is not among datasets in params.yaml.")
        if script.stem != "download":
            _check_downloaded(project)
        keep_freed_memory()
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        tracker.if_killed(memory_advice(script.stem))
        _run(main, stage, sharing)


def _run(main: Callable[[Stage], None], stage: Stage, sharing: Sharing | None) -> None:
    parallel, started = stage.project.parallel, "LOCAL_RANK" in os.environ
    hosts = parallel.hosts if sharing == "training" else 1
    if not (sharing and (started or hosts * parallel.processes > 1)):
        return main(stage)

    from shotlab.pipeline import processes

    if not started:
        return processes.start(parallel, hosts, stage.title)
    with processes.joined(stage.project.hardware, as_team=sharing == "training") as team:
        if team.rank:
            tracker.mute()
        return main(replace(stage, team=team))


def _check_downloaded(project: Project) -> None:
    for branch, datasets in (("", project.datasets), (BSMALL, project.bsmall.datasets)):
        for dataset in datasets:
            if (record := Layout(project.profile, dataset, branch).record("download")).exists():
                check_episodes(project, dataset, read_json(record, "record")["counts"])
