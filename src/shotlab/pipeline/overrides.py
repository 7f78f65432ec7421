"""A value that the user has just set, and that a study's winner would silently replace."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shotlab.core.config import flattened
from shotlab.core.lab import PARAMS, Lab
from shotlab.errors import ShotlabError
from shotlab.pipeline.plan import Stage, stages_of
from shotlab.pipeline.run.provenance import git


def refuse_overridden(stages: list[Stage]) -> None:
    """Stop if a tuned parameter differs from the last commit's, while its range does not."""
    revision = os.getenv("DVC_EXP_BASELINE_REV", "HEAD")
    committed = git("show", f"{revision}:./{PARAMS}")
    if not committed or committed == PARAMS.read_bytes():
        return
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, PARAMS)).write_bytes(committed)
        try:
            before = {key: rest for key, *rest in _tuned(stages_of(Lab.read(file)))}
        except ShotlabError:  # That commit's parameters could not run, so none of them was in use.
            return
    for key, value, values, section, place in _tuned(stages):
        if key in before and before[key][0] != value and before[key][1] == values:
            name = key[1]
            raise stages[0].lab.error(
                f"{section}.{name} was set to {value}, but {place} tunes it, and its winner would "
                f"replace that.\nTo train at {value}, take {name} out of {place}.space, or set "
                f"{place}.trials to 0. In an experiment, add -S '~{place}.space.{name}'.\n"
                f"To start the study from {value}, commit {PARAMS} first."
            )


def _tuned(stages: list[Stage]) -> Iterator[tuple[tuple[str, str], Any, Any, str, str]]:
    """Each tuned parameter by its stage and name: its value, its range, and where those stand."""
    for stage in stages:
        if stage.run and stage.script == "tune" and (study := stage.run.study_params).trials:
            written, section = flattened(stage.run.params.model_dump()), stage.run.recipe.section
            for name, values in study.space.items():
                yield (stage.address, name), written.get(name), values, section, study.place
