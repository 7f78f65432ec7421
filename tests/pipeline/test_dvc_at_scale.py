"""Real DVC: killed, and with a queue of experiments."""

import os
import re
import shutil
import signal

import psutil
import pytest
from photos import shotlab
from projects import (
    MAIN_PATH,
    command,
    commit_all,
    edit_params,
    logged,
    new_project,
    run_stage,
    started,
    wait_for,
)

from shotlab.core.params_file import read_yaml
from shotlab.pipeline.commands import history

pytestmark = pytest.mark.slow

MODEL = "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors"


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    shotlab("init", folder)
    new_project(folder, MAIN_PATH)
    command(folder, "dvc", "repro", "pretrain")
    commit_all(folder)
    return folder


@pytest.fixture
def project(committed, tmp_path):
    return shutil.copytree(committed, tmp_path / "lab", symlinks=True)


def by_hand(project, changes):
    """The model of an undisturbed run with these changes."""
    folder = project.with_name("by hand")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(project / "artifacts", folder / "artifacts")
    new_project(folder, MAIN_PATH | changes)
    run_stage(folder, "pretrain@demo-glyphs-0")
    return (folder / MODEL).read_bytes()


def test_after_sigkill_the_next_run_carries_on_to_the_very_same_model(project):
    changes = {"pretrain.steps": 160, "pretrain.validate_every": 20}
    edit_params(project, changes)
    shutil.rmtree(project / ".work" / "runs")
    for kill in (os.kill, os.killpg):  # DVC alone, and then all that it started.
        before = {path.stat().st_mtime_ns for path in project.glob(".work/runs/*/previous.pt")}
        dvc = started(project, "dvc", "repro", "pretrain")
        wait_for(
            lambda before=before: (
                {path.stat().st_mtime_ns for path in project.glob(".work/runs/*/previous.pt")}
                - before
            )
        )
        # The new checkpoint gets its name only after the old one has moved aside.
        wait_for(lambda: [*project.glob(".work/runs/*/checkpoint.pt")])
        children = psutil.Process(dvc.pid).children(recursive=True)
        kill(dvc.pid, signal.SIGKILL)
        dvc.communicate(timeout=180)  # Until the last of them has closed its output.
        assert children
        assert not (project / MODEL).exists()
        assert logged(project, "attributes.status = 'RUNNING'")[1] == []
    assert (
        int(re.search(r"resuming from step (\d+)", command(project, "dvc", "repro", "pretrain"))[1])
        >= 40
    )
    assert (project / MODEL).read_bytes() == by_hand(project, changes)
    client, (run,) = logged(project, "params.`pretrain.steps` = '160'")
    assert run.info.status == "FINISHED"
    assert [m.step for m in client.get_metric_history(run.info.run_id, "train_loss")] == list(
        range(4, 161, 4)
    )


def test_two_workers_run_a_queue_of_two_experiments_and_mlflow_has_both(project, monkeypatch):
    rates = {"slow": 0.01, "fast": 0.3}
    for name, rate in rates.items():
        command(
            project,
            "dvc",
            "exp",
            "run",
            "--queue",
            "-n",
            name,
            "-S",
            f"pretrain.lr={rate}",
            "pretrain",
        )
    command(project, "dvc", "exp", "run", "--run-all", "--jobs", "2")
    monkeypatch.chdir(project)
    for name, rate in rates.items():
        _, (run,) = logged(project, f"tags.dvc_experiment = '{name}'")
        assert (run.info.status, run.data.params["pretrain.lr"]) == ("FINISHED", str(rate))
        history.restore(history.commit_of(name), folder := project.with_name(name))
        outputs = read_yaml(folder / "dvc.lock")["stages"]["pretrain@demo-glyphs-0"]["outs"]
        (md5,) = (output["md5"] for output in outputs if output["path"] == MODEL)
        assert (project / ".dvc/cache/files/md5" / md5[:2] / md5[2:]).read_bytes() == by_hand(
            project, {"pretrain.lr": rate}
        )
