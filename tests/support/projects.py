"""A copy of the project with tiny parameters, and ways to run it."""

import contextlib
import copy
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
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.dvc_file import renew
from shotlab.pipeline.tracking import store
from shotlab.pipeline.tracking.live import LiveRun

ROOT = Path(__file__).parents[2]
DEMO = read_yaml(ROOT / "profiles" / "demo.yaml")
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
    "evaluate.queries": 5,
    "evaluate.oracle.steps": 1,
    "best_members.upright.steps": 4,
    "bsmall.settings.glyphs": [{"way": 5, "shot": 1}, {"way": 5, "shot": 5}],
    "bsmall.classification.steps": 4,
    "bsmall.classification.validation_tasks": 2,
    "bsmall.classification.width": 4,
    "bsmall.sinusoid.training.steps": 10,
    "bsmall.sensors.training.steps": 4,
    "bsmall.graphs.line": [[0, 1]],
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


def changed(values, changes):
    """`changes` has dotted names."""
    for dotted, value in changes.items():
        *parents, name = dotted.split(".")
        section = values
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = copy.deepcopy(value)
    return values


def tiny(changes=None, **more):
    """The demo's parameters, cut to a few steps a stage."""
    return changed(copy.deepcopy(DEMO), TINY | (changes or {}) | more)


def make_lab(folder, values):
    folder.mkdir(parents=True, exist_ok=True)
    yaml = YAML(typ="safe")
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(values, folder / "params.yaml")
    return folder


def edit_params(folder, changes):
    make_lab(folder, changed(read_yaml(folder / "params.yaml"), changes))


def drop_sections(folder, *names):
    values = read_yaml(folder / "params.yaml")
    YAML().dump({key: values[key] for key in values if key not in names}, folder / "params.yaml")


def new_project(folder, changes=None, *, dvc=False):
    """With `dvc`, it is a copy of the repository, which has its own code to edit."""
    make_lab(folder, tiny(changes))
    if dvc:
        for name in ("src", "stages", "plugins"):
            shutil.copytree(ROOT / name, folder / name)
        for name in (".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        command(folder, "git", "init")
        write_dvc_file(folder)
    return folder


def write_dvc_file(folder):
    """As `shotlab stages` does."""
    with contextlib.chdir(folder):
        return renew(load_plan())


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


def run_script(folder, script, *arguments, mlflow=False):
    """Run a script of stages/ in this process, which saves seconds of imports."""
    words = [str(ROOT / "stages" / f"{script}.py"), *arguments]
    untracked = mock.Mock(return_value=LiveRun.off(), off=LiveRun.off)
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "argv", words),
        mock.patch("shotlab.pipeline.run.work.LiveRun", LiveRun if mlflow else untracked),
    ):
        runpy.run_path(words[0], run_name="__main__")


def run_stage(folder, address, mlflow=False):
    run_all(folder, [address], mlflow)


def run_all(folder, only=(), mlflow=False):
    """The planned stages in order, or `only` those with these names or addresses. No report.

    The test classes are off the disk while anything is trained or chosen.
    """
    stages = plan_of(folder)
    assert {*only} <= {name for stage in stages for name in (stage.name, stage.address)}
    with mock.patch("shotlab.pipeline.run.start.stages_of", return_value=stages):
        for stage in stages:
            if not only or {stage.name, stage.address} & {*only}:
                with without_test_classes(folder) if stage.run else contextlib.nullcontext():
                    run_script(folder, stage.script, stage.address, mlflow=mlflow)
    return folder


@contextlib.contextmanager
def without_test_classes(folder):
    files = list(folder.glob("artifacts/*/*/data/test.safetensors"))
    hidden = [file.rename(file.parent.with_name("hidden")) for file in files]
    try:
        yield
    finally:
        for file, away in zip(files, hidden, strict=True):
            away.rename(file)


def run_report(folder):
    """Without its figures, whose drawing is most of its time."""
    with mock.patch("shotlab.report.build.save_figure"):
        run_script(folder, "report")
    return folder


def plan_of(folder):
    with contextlib.chdir(folder):
        return load_plan()


def logged(folder, query="", experiment="demo"):
    """MLflow's client, and the project's runs."""
    with contextlib.chdir(folder):
        client = store.connect()
        return client, client.search_runs([store.experiment_id(client, experiment)], query)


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
