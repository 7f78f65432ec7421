"""`shotlab ui`: the lab's runs in MLflow, or its studies in optuna-dashboard, on loopback."""

import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from socketserver import ThreadingMixIn
from typing import TYPE_CHECKING
from wsgiref.simple_server import WSGIServer, make_server

import typer

from shotlab.core.layout import shared_root
from shotlab.core.params_file import read_yaml
from shotlab.errors import ShotlabError
from shotlab.pipeline.tracking import store
from shotlab.pipeline.tracking.refusals import explained
from shotlab.pipeline.tracking.sync import RESULTS, VIEW, sync, table_name

if TYPE_CHECKING:
    from mlflow import MlflowClient

HOST = "127.0.0.1"
RUN_FIRST = "Run `dvc repro` in the project's folder first."


class _ThreadedServer(ThreadingMixIn, WSGIServer):
    """With one thread, a connection that a browser opens ahead of need would block the rest."""

    daemon_threads = True


def serve_runs(port: int) -> None:
    """Serve the lab's own MLflow store, brought up to date with results/, until it is stopped."""
    if not (store.database().exists() or any(RESULTS.rglob("*.json"))):
        raise ShotlabError(f"There are no runs in {store.database()} or results/. {RUN_FIRST}")
    _check_port(port)
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # Looking must send nothing to a team's server.
    # The job runner serves language-model features, and takes most of the time to start.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    print(
        "Adding to MLflow what it lacks of results/. The first time can take a minute.", flush=True
    )
    try:
        client = store.connect()
    except Exception as error:  # MLflow's own, and its database driver's.
        raise ShotlabError(explained(error, store.store_uri())) from None
    sync()
    from mlflow.cli import cli

    _announce("MLflow", port, _first_page(client))
    address = ["--host", HOST, "--port", str(port)]
    cli.main(["server", "--backend-store-uri", store.store_uri(), *address, "--workers", "1"])


def serve_studies(port: int) -> None:
    """Serve the lab's studies, and those that only results/ has, until it is stopped."""
    try:
        import optuna_dashboard
    except ImportError:
        raise ShotlabError(
            "`shotlab ui --studies` needs optuna-dashboard, which is in the extra `studies`.\n"
            "Run `pip install optuna-dashboard`."
        ) from None
    from shotlab.pipeline.tuning.recorded import add_recorded_studies
    from shotlab.pipeline.tuning.stores import VARIABLE, open_store

    journal = shared_root() / "tracking" / "optuna.log"
    none = ShotlabError(f"There are no studies in {journal} or results/. {RUN_FIRST}")
    if not (journal.exists() or RESULTS.exists() or os.getenv(VARIABLE)):
        raise none
    _check_port(port)
    studies = open_store(journal)
    if not os.getenv(VARIABLE):  # Looking must write nothing to a team's database.
        add_recorded_studies(studies, RESULTS)
    if not studies.storage.get_all_studies():
        raise none
    _announce("optuna-dashboard", port, "")
    app = optuna_dashboard.wsgi(studies.storage)
    with make_server(HOST, port, app, _ThreadedServer) as server, suppress(KeyboardInterrupt):
        server.serve_forever()


def _first_page(client: "MlflowClient") -> str:
    """The table of methods of the profile in params.yaml, or else of the one with most scores."""
    counts = {one.name: len([*one.rglob("scores/*.json")]) for one in sorted(RESULTS.glob("*/"))}
    profiles = sorted(counts, key=lambda profile: -counts[profile])
    with suppress(ShotlabError, KeyError, TypeError):  # The stages explain these.
        profiles.insert(0, str(read_yaml(Path("params.yaml"))["profile"]))
    for profile in profiles:
        if counts.get(profile) and (table := client.get_experiment_by_name(table_name(profile))):
            query = f"viewStateShareKey={VIEW}&workflowType=machine_learning"
            return f"#/experiments/{table.experiment_id}/runs?{query}"
    return "#/experiments"


def _check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ShotlabError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Try another --port."
        ) from None


def _announce(program: str, port: int, page: str) -> None:
    """Print the page's address. At a desktop's terminal, open it once the server is up."""
    address = f"http://{HOST}:{port}/{page}"
    print(f"{program} is starting at {address}\nStop it with Ctrl-C.", flush=True)

    def open_when_up() -> None:
        while True:
            with suppress(OSError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.5)
        typer.launch(address)

    desktop = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if desktop and sys.stdout.isatty():
        threading.Thread(target=open_when_up, daemon=True).start()
