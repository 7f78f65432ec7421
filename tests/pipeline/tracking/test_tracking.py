"""The second process that the launcher starts to log to MLflow."""

import contextlib
import os
import subprocess
import sys
from unittest import mock

import pytest
from projects import MAIN_PATH, ROOT, logged, new_project, run_stage
from services import TrackingServer

from shotlab.pipeline.tracking.run import Run
from shotlab.pipeline.tracking.store import open_experiment
from shotlab.pipeline.tracking.writer import RunWriter
from shotlab.training.pretrain import PretrainJob

STAGE = """
import os, signal
from shotlab.pipeline.run.failures import plain_errors
from shotlab.pipeline.tracking import background
from shotlab.pipeline.tracking.run import Run

background.if_killed("Lower it.")
with plain_errors(), Run("lab", "stage", {}) as run:
    run.log_metrics({"step": 3, "loss": 0.5})
    os.kill(os.getpid(), signal.SIGKILL) if "DIE" in os.environ else None
"""


def launch(folder, **environment):
    """Returns once both processes have closed their output."""
    (folder / "stage.py").write_text(STAGE)
    return subprocess.run(
        [sys.executable, "-m", "shotlab.launch", "stage.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT / "src")} | environment,
        capture_output=True,
        text=True,
        timeout=360,
    )


@pytest.mark.slow
def test_a_killed_stage_keeps_its_metrics_and_does_not_stay_running(tmp_path):
    done = launch(tmp_path, DIE="1")
    assert done.returncode == -9
    assert "lack of memory:\nLower it." in done.stderr
    with contextlib.chdir(tmp_path):
        client, experiment = open_experiment("lab")
    (run,) = client.search_runs([experiment])
    assert (run.info.status, run.data.metrics) == ("KILLED", {"loss": 0.5})


def test_a_store_that_cannot_be_opened_gives_a_message_and_no_traceback(tmp_path):
    done = launch(tmp_path, MLFLOW_TRACKING_URI="nothing://here")
    assert done.returncode == 1
    assert "Logging to MLflow failed" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_teams_server_gets_the_runs_and_its_absence_costs_no_training(
    tmp_path, monkeypatch, capsys
):
    project, server = new_project(tmp_path / "lab", MAIN_PATH), TrackingServer(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    step = PretrainJob.step

    def losing_the_server(job, number):
        if number == 2:
            server.stop()
        return step(job, number)

    monkeypatch.setattr(PretrainJob, "step", losing_the_server)
    with server:
        run_stage(project, "download@demo-glyphs")
        run_stage(project, "pretrain@demo-glyphs-0")
    assert (project / "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors").exists()
    assert "MLflow cannot be reached" in capsys.readouterr().err
    run_stage(project, "tune@demo-glyphs")  # The whole of it is away from the server.

    with server:
        run_stage(project, "search@demo-glyphs-0")
        client, runs = logged(project)
        by_name = {run.info.run_name: run for run in runs}
        assert [run.info.status for run in runs] == ["FINISHED"] * 6
        pretrain = by_name["pretrain glyphs seed 0"].info.run_id
        assert [m.step for m in client.get_metric_history(pretrain, "train_loss")] == [
            1,
            2,
            3,
            4,
            5,
            6,
        ]
        assert [file.path for file in client.list_artifacts(pretrain)] == ["curves.png"]
        assert (
            by_name["tune glyphs trial 1"].data.tags["mlflow.parentRunId"]
            == by_name["tune glyphs"].info.run_id
        )
    assert not [*project.glob("tracking/unsent/*/*.json"), *project.glob("tracking/mlflow.db")]


@pytest.mark.slow
def test_files_that_a_store_cannot_take_hold_up_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(RunWriter, "log_folder", mock.Mock(side_effect=PermissionError))
    with Run("demo", "stage", {}) as run:
        run.log_folder(tmp_path)
    assert [run.info.status for run in logged(tmp_path)[1]] == ["FINISHED"]
    assert "did not take log_folder" in capsys.readouterr().err


@pytest.mark.slow
def test_an_unsent_interruption_does_not_overwrite_the_runs_later_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.object(RunWriter, "__init__", side_effect=ConnectionError):
        with pytest.raises(KeyboardInterrupt), Run("demo", "stage", {}, tmp_path / "memo"):
            raise KeyboardInterrupt
        resumed = Run("demo", "stage", {}, tmp_path / "memo")
    with resumed:
        pass
    with Run("demo", "next", {}):
        pass
    assert [run.info.status for run in logged(tmp_path)[1]] == ["FINISHED"] * 2
