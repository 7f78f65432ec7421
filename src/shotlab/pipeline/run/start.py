"""From a stage's command line to its `main`."""

import argparse
import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from shotlab.core.lab import Lab
from shotlab.core.memory import keep_freed_memory
from shotlab.errors import ShotlabError
from shotlab.pipeline.checks import check_against_downloads
from shotlab.pipeline.plan import Stage, stages_of
from shotlab.pipeline.run.failures import plain_errors

# What several processes do: train one model together, or share out a study's trials.
Sharing = Literal["training", "trials"] | None
FOR_SCORING = "Lower evaluate.queries, evaluate.oracle.extra_images or the size under data"


def run_stage(main: Callable[[Stage], None]) -> None:
    """Find the stage that the command line names, and run a script's `main` on it."""
    script = Path(main.__code__.co_filename).stem
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("stage", help=f"as DVC names it, or a data set for its stage `{script}`")
    with plain_errors():
        stage = stage_named(parser.parse_args().stage, script, Lab.read())
        check_against_downloads(stage)
    keep_freed_memory()
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    advice = stage.run.recipe.memory_advice if stage.run else FOR_SCORING
    with plain_errors(f"{advice} in params.yaml."):
        main(stage)


def stage_named(name: str, script: str, lab: Lab) -> Stage:
    stages = {stage.address: stage for stage in stages_of(lab) if stage.script == script}
    if stage := stages.get(name if "@" in name else f"{script}@{lab.profile}-{name}"):
        return stage
    raise ShotlabError(
        f"{lab.path} needs no stage {name}. Of that kind it needs {', '.join(stages) or 'none'}.\n"
        "Run `shotlab stages` to bring dvc.yaml up to date."
    )


def in_processes(main: Callable[[Stage], None], stage: Stage, sharing: Sharing) -> None:
    """Run `main` here, or start this command again in the processes that `parallel` asks for."""
    parallel, started = stage.lab.parallel, "LOCAL_RANK" in os.environ
    hosts = parallel.hosts if sharing == "training" else 1
    if not (sharing and (started or hosts * parallel.processes > 1)):
        return main(stage)
    from shotlab.pipeline.run import processes

    if not started:
        return processes.start(parallel, hosts, stage.title)
    with processes.joined(stage.lab.hardware, as_team=sharing == "training"):
        return main(stage)
