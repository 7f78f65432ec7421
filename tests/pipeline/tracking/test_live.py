"""A stage's own MLflow run, and what is said when MLflow takes nothing."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest
from server import free_port
from services import mlflow_runs, with_database

from shotlab.pipeline.tracking import live, store
from shotlab.pipeline.tracking.live import LiveRun
from shotlab.pipeline.tracking.sync import sync

CURVE = [{"step": step, "val_accuracy": 10.0 * step} for step in (1, 2, 3)]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(with_database(tmp_path))
    return tmp_path


def statuses():
    return {name: run.info.status for name, run in mlflow_runs("demo").items()}


def test_a_run_and_its_child_hold_what_the_stage_logged(lab):
    with LiveRun("demo", "stage", {"seed": "0"}) as run:
        run.log_params({"search": {"lr": 0.1, "a=b": [1, 5]}})
        run.log_dataset("glyphs", "f" * 64)
        with run.child("trial", trial="3") as child:
            child.log_metrics(CURVE[1])
            child.log_curves(CURVE, "val_accuracy")
    stage, trial = mlflow_runs("demo")["stage"], mlflow_runs("demo")["trial"]
    assert stage.info.run_id == run.id
    assert stage.data.params == {"search.lr": "0.1", "search.a_b": "[1, 5]"}
    assert [one.dataset.name for one in stage.inputs.dataset_inputs] == ["glyphs"]
    tags = {"seed": "0", "trial": "3", "fingerprint": "f" * 64, "mlflow.parentRunId": run.id}
    assert tags.items() <= trial.data.tags.items()
    assert trial.data.metrics == {"val_accuracy": 20}
    assert [file.path for file in store.connect().list_artifacts(child.id)] == ["curves.png"]
    assert statuses() == {"stage": "FINISHED", "trial": "FINISHED"}


@pytest.mark.parametrize(("error", "status"), [(OSError, "FAILED"), (KeyboardInterrupt, "KILLED")])
def test_a_stopped_run_says_so_and_resumed_logs_no_step_twice(lab, error, status):
    def attempt(points, stop=None):
        with LiveRun("demo", "stage", {}, lab / "memo") as run:
            assert statuses() == {"stage": "RUNNING"}
            for point in points:
                run.log_metrics(point)
            if stop:
                raise stop
        return run.id

    with pytest.raises(error):
        attempt(CURVE[:2], error)
    assert statuses() == {"stage": status}
    history = store.connect().get_metric_history(attempt(CURVE), "val_accuracy")
    assert ([one.step for one in history], statuses()) == ([1, 2, 3], {"stage": "FINISHED"})


def test_a_memo_of_a_deleted_run_or_of_another_store_starts_a_new_run(lab):
    (lab / "memo").write_text("0" * 32)
    for _ in range(2):
        with LiveRun("demo", "stage", {}, lab / "memo") as run:
            run.log_metrics({"loss": 1})
        assert mlflow_runs("demo")["stage"].data.metrics == {"loss": 1}
        store.connect().delete_run(run.id)


@pytest.mark.parametrize("then", [sync, lambda: LiveRun("demo", "next", {}).__exit__(None)])
def test_a_killed_run_does_not_stay_running_and_a_live_one_does(lab, then):
    killed = LiveRun("demo", "killed", {})
    with LiveRun("demo", "alive", {}):
        killed._lock.release()  # As the system does for a process that it kills.
        then()
        assert {"killed": "KILLED", "alive": "RUNNING"}.items() <= statuses().items()


def test_a_run_that_is_off_does_not_import_mlflow(tmp_path):
    code = (
        "import sys; from shotlab.pipeline.tracking import live, sync\n"
        "with live.LiveRun.off() as run, run.child('trial') as child: child.log_metrics({'a': 1})\n"
        "print(run.id, {'mlflow', 'matplotlib', 'torch'} & sys.modules.keys())"
    )
    source = Path(live.__file__).parents[3]
    said = subprocess.check_output([sys.executable, "-c", code], cwd=source, text=True)
    assert said == "None set()\n"


def test_files_and_values_that_mlflow_refuses_hold_up_nothing_else(lab, capsys):
    (lab / "tracking" / "files").touch()
    with LiveRun("demo", "stage", {}) as run:
        run.log_folder(lab)
        run.log_params({"../up": 1})
        run.log_metrics({"loss": 0.5})
    assert mlflow_runs("demo")["stage"].data.metrics == {"loss": 0.5}
    said = capsys.readouterr().err
    assert ("without files" in said, "without parameters" in said) == (True, True)
    assert statuses() == {"stage": "FINISHED"}


def test_an_old_schema_is_named_with_the_command_that_upgrades_it(lab, capsys):
    with closing(sqlite3.connect(store.database())) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    with LiveRun("demo", "stage", {}) as run:
        assert run.id is None
    said = capsys.readouterr().err
    assert "out-of-date database schema" in said
    assert f"mlflow db upgrade sqlite:///{lab}/tracking/mlflow.db" in said


@pytest.mark.parametrize("uri", ["file:./mlruns", "mlruns", "nothing://here"])
def test_an_address_that_can_never_work_is_named_and_stops_nothing(lab, monkeypatch, capsys, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with LiveRun("demo", "stage", {}) as run:
        run.log_metrics({"loss": 1})
    sync()
    assert capsys.readouterr().err.count("Unset MLFLOW_TRACKING_URI") == 1


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, b"Who are you?"),
        (401, b'{"detail": "Who are you?"}'),
        (403, b"Who are you?"),
        (404, b"Who are you?"),
    ],
)
def test_a_servers_refusal_is_quoted_once_and_it_is_not_asked_again(
    lab, monkeypatch, capsys, status, body
):
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.status, server.body, server.requests = status, body, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with LiveRun("demo", "stage", {}) as run, run.child("trial") as child:
            child.log_metrics({"loss": 1})
        server.shutdown()
    said = capsys.readouterr().err
    assert (said.count("Who are you?"), said.count("MLFLOW_TRACKING_PASSWORD")) == (1, 1)
    assert (server.requests, "cannot be reached" in said) == (1, False)


def test_an_absent_server_is_named_without_its_password_and_left_alone_a_while(
    lab, monkeypatch, capsys
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    with mock.patch.object(store, "connect", wraps=store.connect) as connect:
        for _ in range(3):
            with LiveRun("demo", "stage", {}):
                pass
        assert connect.call_count == 1
        monkeypatch.setattr(live, "ABSENT_SECONDS", 0)
        with LiveRun("demo", "stage", {}):
            assert connect.call_count == 2
    said = capsys.readouterr().err
    assert (said.count("cannot be reached"), "127.0.0.1" in said) == (1, True)
    assert "secret" not in said
