"""The lab's MLflow store in any folder, and what is said when MLflow takes nothing."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import chdir, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest
from photos import shotlab
from server import free_port

from shotlab.core.hashing import digest
from shotlab.errors import ShotlabError
from shotlab.pipeline.tracking.run import Run
from shotlab.pipeline.tracking.store import open_experiment
from shotlab.pipeline.tracking.writer import RunWriter

SOURCE = Path(__file__).parents[3] / "src"


def log_a_report(lab, name):
    (lab / "report").mkdir(parents=True, exist_ok=True)
    (lab / "report" / "page.md").write_text(name)
    with chdir(lab), Run("demo", name, {}) as run:
        run.log_folder(lab / "report")


def runs(lab):
    with chdir(lab):
        client, experiment = open_experiment("demo")
    return {run.info.run_name: run for run in client.search_runs([experiment])}


def reports(lab):
    """Each run's file, from where MLflow says that it is, which must be in the lab."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    folders = [get_artifact_repository(run.info.artifact_uri) for run in runs(lab).values()]
    pages = [Path(folder.download_artifacts("page.md")) for folder in folders]
    assert all(page.is_relative_to(lab) for page in pages)
    return sorted(page.read_text() for page in pages)


def change(lab, statement):
    with closing(sqlite3.connect(lab / "tracking" / "mlflow.db")) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with mock.patch.dict(os.environ):
        for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
            os.environ.pop(name, None)
        log_a_report(folder := tmp_path_factory.mktemp("labs") / "my%20lab, why? #1", "first")
    return folder


@pytest.fixture
def lab(original, tmp_path):
    return shutil.copytree(original, tmp_path / "lab")


@pytest.mark.slow
def test_a_new_store_is_made_inside_a_lab_with_any_name(original):
    assert reports(original) == ["first"]
    assert list(original.parent.iterdir()) == [original]


@pytest.mark.parametrize("name", ["my%20lab", "why?", "café 100%"])
def test_a_copied_lab_keeps_all_its_files_to_itself(original, tmp_path, name):
    before = sorted(original.rglob("page.md"))
    log_a_report(lab := shutil.copytree(original, tmp_path / name), "second")
    assert reports(lab) == ["first", "second"]
    assert (sorted(original.rglob("page.md")), list(tmp_path.iterdir())) == (before, [lab])


def test_a_moved_lab_shows_its_earlier_files_and_sends_its_unsent_ones(lab, tmp_path):
    assert reports(lab) == ["first"]
    with mock.patch.object(RunWriter, "__init__", side_effect=ConnectionError):
        log_a_report(lab, "unsent")
    with chdir(moved := lab.rename(tmp_path / "moved")), Run("other", "next", {}):
        pass
    assert reports(moved) == ["first", "unsent"]
    assert not lab.exists()


def test_files_that_a_moved_lab_wrote_to_its_old_path_are_fetched(lab):
    shutil.rmtree(lab / "tracking" / "files")
    assert reports(lab) == ["first"]


@pytest.mark.parametrize(
    ("name", "stray"), [("why?", "why"), ("my%20lab", "my lab/tracking/mlflow.db")]
)
def test_runs_that_were_kept_outside_such_a_lab_come_into_it(original, tmp_path, name, stray):
    lab = shutil.copytree(original, tmp_path / name)
    (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
    (lab / "tracking" / "mlflow.db").rename(tmp_path / stray)
    (lab / "tracking" / "mlflow.db").touch()
    assert reports(lab) == ["first"]


def test_an_experiment_with_a_place_of_the_users_choice_keeps_it(lab):
    change(lab, "UPDATE experiments SET artifact_location = 's3://team/tracking/files'")
    runs(lab)
    assert change(lab, "SELECT DISTINCT artifact_location FROM experiments") == [
        ("s3://team/tracking/files",)
    ]


def test_unsent_writes_of_version_1_are_sent(lab):
    (lab / "report" / "page.md").write_text("earlier")
    messages = [
        ["key", "open", ["demo", "earlier", {}, None]],
        ["key", "log_folder", [str(lab / "report")]],
        ["key", "end", ["FINISHED"]],
    ]
    (folder := lab / "tracking" / "unsent" / digest(None)).mkdir(parents=True)
    stored = {"format": "shotlab/unsent", "version": 1, "messages": messages}
    (folder / "1.json").write_text(json.dumps(stored))
    with chdir(lab), Run("other", "next", {}):
        pass
    assert reports(lab) == ["earlier", "first"]


@pytest.mark.slow
def test_an_old_schema_is_named_and_the_runs_wait_for_its_upgrade(lab, capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # Or `ui` leaves it set.
    ((current,),) = change(lab, "SELECT version_num FROM alembic_version")
    change(lab, "UPDATE alembic_version SET version_num = '451aebb31d03'")
    log_a_report(lab, "second")
    with chdir(lab):
        refusal = shotlab("ui", "--port", free_port()).exception
    assert isinstance(refusal, ShotlabError)
    for said in (capsys.readouterr().err, str(refusal)):
        assert "out-of-date database schema" in said
        assert f"mlflow db upgrade sqlite:///{lab}/tracking/mlflow.db" in said
        assert "cannot be reached" not in said
    change(lab, f"UPDATE alembic_version SET version_num = '{current}'")
    with chdir(lab), Run("other", "next", {}):
        pass
    assert reports(lab) == ["first", "second"]


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("file:./mlruns", "maintenance mode"),
        ("mlruns", "maintenance mode"),
        ("nothing://here", "no store that MLflow has"),
    ],
)
def test_an_address_that_can_never_work_stops_the_run_and_leaves_none_waiting(
    lab, monkeypatch, uri, cause
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(ShotlabError, match=f"(?s){cause}.*Unset MLFLOW_TRACKING_URI"):
        log_a_report(lab, "refused")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    log_a_report(lab, "second")
    assert reports(lab) == ["first", "second"]
    assert not list(lab.glob("tracking/unsent/*/*"))


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("status", "body", "way_out"),
    [
        (401, b"Who are you?", "MLFLOW_TRACKING_PASSWORD"),
        (401, b'{"detail": "Who are you?"}', "MLFLOW_TRACKING_PASSWORD"),
        (403, b"Who are you?", "MLFLOW_TRACKING_PASSWORD"),
        (404, b"Who are you?", "Check MLFLOW_TRACKING_URI"),
    ],
)
def test_a_servers_refusal_is_quoted_once_with_the_way_out(
    tmp_path, monkeypatch, capsys, status, body, way_out
):
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.status, server.body = status, body
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        log_a_report(tmp_path, "refused")
        server.shutdown()
    said = capsys.readouterr().err
    assert (said.count("Who are you?"), said.count(way_out)) == (1, 1)
    assert "cannot be reached" not in said
    assert len(list(tmp_path.glob("tracking/unsent/*/*.json"))) == 1


def test_an_absent_server_is_named_without_its_password(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    log_a_report(tmp_path, "absent")
    said = capsys.readouterr().err
    assert ("cannot be reached" in said, "127.0.0.1" in said) == (True, True)
    assert "secret" not in said


WITHOUT_FORK = """
import os, signal, sys
sys.path.insert(0, sys.argv[1])
del os.fork, os.setsid, signal.SIGHUP
from shotlab.pipeline.tracking import background
with background.beside():
    from shotlab.pipeline.tracking.run import Run
    with Run("demo", "second", {}) as run:
        run.log_metrics({"loss": 0.5})
        print(run.id, "mlflow" in sys.modules)
"""


@pytest.mark.slow
def test_the_second_process_needs_no_fork_and_no_hangup_signal(lab):
    command = [sys.executable, "-c", WITHOUT_FORK, SOURCE]
    done = subprocess.run(command, cwd=lab, capture_output=True, text=True, timeout=360)
    assert (done.returncode, done.stderr) == (0, "")
    run = runs(lab)["second"]
    assert done.stdout.split() == [run.info.run_id, "False"]
    assert (run.info.status, run.data.metrics) == ("FINISHED", {"loss": 0.5})
