"""MLflow's store, a real MLflow server and a real PostgreSQL, on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import pytest
from server import free_port

from shotlab.pipeline.tracking import store


@cache
def empty_database():
    """The bytes of a new MLflow database. Its migrations take seconds, so they run once."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_ROOT", folder)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        store.connect()
        return store.database().read_bytes()


def with_database(lab):
    """Give the lab an empty MLflow database, and return the lab."""
    (lab / "tracking").mkdir(parents=True, exist_ok=True)
    (lab / "tracking" / "mlflow.db").write_bytes(empty_database())
    return lab


def mlflow_runs(experiment, query="", **options):
    """The runs in an experiment of the current folder's store, by name."""
    client = store.connect()
    found = client.search_runs([store.experiment_id(client, experiment)], query, **options)
    assert len({run.info.run_name for run in found}) == len(found), "Two runs have one name."
    return {run.info.run_name: run for run in found}


class TrackingServer:
    """It can be started again, with the same store and port."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.uri = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        if not (self.folder / "team.db").exists():
            (self.folder / "team.db").write_bytes(empty_database())
        words = [
            sys.executable,
            "-m",
            "mlflow",
            "server",
            "--backend-store-uri",
            "sqlite:///team.db",
        ]
        self.process = subprocess.Popen(
            [*words, "--host", "127.0.0.1", "--port", str(self.port), "--workers", "1"],
            cwd=self.folder,
            env=os.environ | store.SETTINGS | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while not self._listens():
            assert self.process.poll() is None, "The server stopped as it started."
            time.sleep(0.05)

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextlib.contextmanager
def postgres():
    """Gives the address of a database. The server refuses to run as root."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not initdb:
        (pytest.fail if "SHOTLAB_NEEDS_POSTGRES" in os.environ else pytest.skip)(
            "There is no PostgreSQL."
        )
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [Path(initdb).resolve().with_name(program), "--pgdata=data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--username=lab",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://lab@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
