"""A copy of the project with tiny parameters, and ways to run it."""

import contextlib
import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

from shotlab.core.params_file import read_yaml
from shotlab.pipeline.config.checks import load_plan
from shotlab.pipeline.tracking import store
from shotlab.pipeline.tracking.store import open_experiment

ROOT = Path(__file__).parents[2]
OURS = read_yaml(ROOT / "dvc.yaml")["stages"]
EMPTY_DATABASE = []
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
    "best_members.upright.steps": 4,
    "bsmall.settings.glyphs": [{"way": 5, "shot": 1}, {"way": 5, "shot": 5}],
    "bsmall.classification.steps": 4,
    "bsmall.classification.validation_tasks": 2,
    "bsmall.classification.width": 4,
    "bsmall.sinusoid.training.steps": 10,
    "bsmall.sensors.training.steps": 4,
    "bsmall.sensors.prune_every": 2,
    "bsmall.sensors.schemes": ["neighbours"],
    "bsmall.evaluate.images.test_episodes": 4,
    "bsmall.evaluate.images.val_episodes": 2,
}
MAIN_PATH = {
    "datasets": ["glyphs"],
    "transfer.datasets": [],
    "methods.ablate": [],
    "methods.ablate_with_controllers": [],
    "plugins": {},
    "best": {},
    "bsmall.datasets": [],
    "bsmall.sinusoid_seeds": [],
    "bsmall.networks": [],
}
ONLY_BASELINES = MAIN_PATH | {"methods.main": ["pixels", "resnet12"], "methods.first_dataset": []}
EXAMPLES = {
    "backbones": {"conv": {"use": "plugins.examples.ConvNet", "options": {"width": 4}}},
    "heads": {"cosine": {"use": "plugins.examples.WeightedCosine"}},
    "controllers": {"mean": {"use": "plugins.examples.MeanController"}},
    "methods": {"baseline": {"use": "plugins.examples.MetaBaseline"}},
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


def drop_sections(folder, *names):
    values = read_yaml(folder / "params.yaml")
    YAML().dump({key: values[key] for key in values if key not in names}, folder / "params.yaml")


def new_project(folder, changes=None, *, dvc=False):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "profiles" / "demo.yaml", folder / "params.yaml")
    edit_params(folder, TINY | (changes or {}))
    if dvc:
        for name in ("src", "stages", "plugins", "imported"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        command(folder, "git", "init")
    return folder


def started(folder, *words, **more):
    """In a session of its own, with its errors among its output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Bytecode must not count as an edit.
    return subprocess.Popen(
        list(map(str, words)),
        cwd=folder,
        env=environment | more,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finished(process):
    output, _ = process.communicate(timeout=900)
    assert process.returncode == 0, output
    return output


def command(folder, *words):
    return finished(started(folder, *words))


def repro(folder, *words):
    """The stages that real DVC ran, without their cells."""
    return re.findall(r"Running stage '(\w+)", command(folder, "dvc", "repro", *words))


def commit_all(folder):
    for words in ("config user.name a", "config user.email a@a", "add --all", "commit -m Start"):
        command(folder, "git", *words.split())


@contextlib.contextmanager
def without_figures():
    """Drawing them is most of a report's time, and much of a tiny training's."""
    with (
        mock.patch("shotlab.report.build.save_figure"),
        mock.patch("shotlab.pipeline.tracking.run.Run.log_curves"),
    ):
        yield


def words_of(folder, address):
    """The script and the arguments that DVC would give the stage of that name."""
    name, _, place = address.partition("@")
    entry = OURS.get(name) or read_yaml(folder / "dvc.yaml")["stages"][name]
    entry, cell = entry.get("do", entry), place.split("-")
    command = entry["cmd"].replace("${key}", cell[0])
    for axis, value in zip(entry.get("matrix", ()), cell, strict=False):
        command = command.replace(f"${{item.{axis}}}", value)
    _, _, script, *arguments = command.split()
    return [str(ROOT / "stages" / Path(script).name), *arguments]


def copied_database(create=store._create_database):
    """MLflow's migrations take over a second, so each process runs them once."""
    if store.database().exists():
        create()
    elif EMPTY_DATABASE:
        store.database().write_bytes(EMPTY_DATABASE[0])
    else:
        create()
        EMPTY_DATABASE.append(store.database().read_bytes())


def run_stage(folder, address):
    """Run a stage in this process, which saves seconds of imports."""
    words = words_of(folder, address)
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "argv", words),
        mock.patch.object(store, "_create_database", copied_database),
    ):
        runpy.run_path(words[0], run_name="__main__")


def run_stages(folder):
    """Each stage that the listed methods need, and the report, in this process."""
    plan = plan_of(folder)
    for address in [*(step.address for step in plan.steps), f"report@{plan.lab.profile}"]:
        run_stage(folder, address)


def plan_of(folder):
    with contextlib.chdir(folder):
        return load_plan()


def logged(folder, query="", experiment="demo"):
    """MLflow's client, and the project's runs."""
    with contextlib.chdir(folder):
        client, number = open_experiment(experiment)
    return client, client.search_runs([number], query)


def wait_for(condition, seconds=270):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def dvc_stages(folder):
    """Name, command words, dependencies and outputs of each stage, in the order of dvc.yaml."""
    from dvc.repo import Repo

    with contextlib.chdir(folder), Repo() as repo:
        return [
            (
                stage.name,
                stage.cmd.split()[2:],
                [dep.def_path for dep in stage.deps],
                [out.def_path for out in stage.outs],
            )
            for stage in repo.index.stages
        ]
