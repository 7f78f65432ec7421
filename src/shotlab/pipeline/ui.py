"""MLflow's UI on the project's own store."""

import os
import socket
import sys
from typing import NoReturn

from shotlab.errors import ShotlabError
from shotlab.pipeline.store import QUIET, database, own_uri

HOST = "127.0.0.1"


def serve(port: int) -> NoReturn:
    """Replace this process with the server."""
    if not database().exists():
        raise ShotlabError(
            f"There are no runs in {database()}. Run `dvc repro` in the project's folder first."
        )
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ShotlabError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Try another --port."
        ) from None
    print(f"MLflow is starting at http://{HOST}:{port}. Stop it with Ctrl-C.", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", own_uri()]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    # The job runner serves language-model features, and takes most of the time to start.
    os.execve(
        sys.executable,
        command,
        QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ},
    )
