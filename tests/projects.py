"""A copy of the project with tiny parameters, and ways to run it."""

import contextlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

from shotlab.pipeline.params_file import read_yaml

ROOT = Path(__file__).parents[1]
TINY = {
    "validation.episodes": 4,
    "validation.images_per_class": 15,
    "pretrain.steps": 6,
    "pretrain.validate_every": 3,
    "pretrain.backbone.widths": [4, 4, 6, 6],
    "features.views": 1,
    "tune.trials": 2,
    "tune.steps": 2,
    "tune.validate_every": 1,
    "search.steps": 2,
    "tune_controllers.steps": 1,
    "controllers.steps": 2,
    "controllers.validation_episodes": 2,
    "evaluate.test_episodes": 4,
    "evaluate.val_episodes": 2,
    "evaluate.oracle.steps": 1,
    "bsmall.settings.glyphs": [{"way": 5, "shot": 1}, {"way": 5, "shot": 5}],
    "bsmall.classification.steps": 4,
    "bsmall.classification.validation_tasks": 2,
    "bsmall.classification.width": 4,
    "bsmall.sinusoid.training.steps": 10,
    "bsmall.sensors.training.steps": 4,
    "bsmall.sensors.prune_every": 2,
    "bsmall.evaluate.images.test_episodes": 4,
    "bsmall.evaluate.images.val_episodes": 2,
}
MAIN_PATH = {
    "datasets": ["glyphs"],
    "transfer.datasets": [],
    "methods.ablate": [],
    "methods.ablate_with_controllers": [],
    "bsmall.datasets": [],
    "bsmall.sinusoid_seeds": [],
    "bsmall.networks": [],
}


def edit_params(folder, changes):
    values = read_yaml(folder / "params.yaml")
    for dotted, value in changes.items():
        *parents, name = dotted.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = value
    YAML().dump(values, folder / "params.yaml")


def new_project(folder, changes=None, *, dvc=False):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "profiles" / "demo.yaml", folder / "params.yaml")
    edit_params(folder, TINY | (changes or {}))
    if dvc:
        for name in ("src", "stages"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        command(folder, "git", "init")
    return folder


def command(folder, *words):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Bytecode must not count as an edit.
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_stage(folder, script, *arguments):
    """Run a stage's script in this process, which saves seconds of imports."""
    path = str(ROOT / "stages" / f"{script}.py")
    with contextlib.chdir(folder), mock.patch.object(sys, "argv", [path, *map(str, arguments)]):
        runpy.run_path(path, run_name="__main__")


def dvc_stages(folder):
    """Name, command words, dependencies and outputs of each stage, in the order of dvc.yaml."""
    from dvc.repo import Repo

    with contextlib.chdir(folder), Repo() as repo:
        return [
            (
                stage.name,
                stage.cmd.split()[4:],
                [dep.def_path for dep in stage.deps],
                [out.def_path for out in stage.outs],
            )
            for stage in repo.index.stages
        ]
