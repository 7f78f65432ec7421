"""The second process that the launcher starts to log to MLflow."""

import contextlib
import os
import subprocess
import sys

from projects import ROOT

from shotlab.pipeline.store import open_experiment

STAGE = """
import os, signal
from shotlab.pipeline.stage import plain_errors
from shotlab.pipeline.tracking import Run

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
        timeout=120,
    )


def test_a_killed_stage_keeps_its_metrics_and_does_not_stay_running(tmp_path):
    assert launch(tmp_path, DIE="1").returncode == -9
    with contextlib.chdir(tmp_path):
        client, experiment = open_experiment("lab")
    (run,) = client.search_runs([experiment])
    assert (run.info.status, run.data.metrics) == ("KILLED", {"loss": 0.5})


def test_a_store_that_cannot_be_opened_gives_a_message_and_no_traceback(tmp_path):
    done = launch(tmp_path, MLFLOW_TRACKING_URI="nothing://here")
    assert done.returncode == 1
    assert "Logging to MLflow failed" in done.stderr
    assert "Traceback" not in done.stderr
