"""The MLflow store: the lab's own SQLite file, unless MLFLOW_TRACKING_URI names another."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from shotlab.core.layout import shared_root
from shotlab.core.storage import atomic

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these as it is imported. By default it asks an absent server again for minutes.
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


def database() -> Path:
    return shared_root() / "tracking" / "mlflow.db"


def named_uri() -> str | None:
    """The store that the user has chosen in place of the lab's own, if any."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def store_uri() -> str:
    return named_uri() or _address(database())


def store_lock() -> FileLock:
    """The lock that the lab's processes hold while they create or look over the store."""
    return FileLock(database().with_name(".mlflow.lock"))


def connect() -> "MlflowClient":
    """A client of the store. The lab's own is created if it is new, and mended if it has moved."""
    if uri := named_uri():
        return _client(uri)
    with store_lock():  # Two processes that create the database at once corrupt it.
        if not (database().exists() and database().stat().st_size):
            _create_database()
        client = _client(store_uri())
        _follow_the_lab()
    return client


def experiment_id(client: "MlflowClient", name: str) -> str:
    """The id of the experiment, which is created if it is new and restored if it was deleted."""
    with store_lock():
        if (experiment := client.get_experiment_by_name(name)) is None:
            # Without this tag the UI opens on its pages for language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client.create_experiment(name, None if named_uri() else _files().as_uri(), tags)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def _client(uri: str) -> "MlflowClient":
    for variable, value in SETTINGS.items():
        os.environ.setdefault(variable, value)
    from mlflow import MlflowClient

    return MlflowClient(uri)


def _files() -> Path:
    return database().with_name("files")


def _address(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def _create_database() -> None:
    """Create the database whole or not at all: MLflow cannot finish migrations that were cut."""
    # If a % or ? in the path was ever read as a URL's, the file here is empty, and the runs are
    # in this one.
    stray = Path(unquote(str(database()).partition("?")[0]))
    with atomic(database()) as scratch:
        if database().exists() and stray != database() and stray.is_file():
            shutil.copyfile(stray, scratch)
        else:
            _client(_address(scratch)).search_experiments()


def _follow_the_lab() -> None:
    """Point the runs at this lab's files. MLflow stores full paths, and cannot change them."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    here = _files().as_uri()
    with closing(sqlite3.connect(database(), timeout=20)) as connection, connection:
        moved = connection.execute(
            "SELECT run_uuid, artifact_uri, artifact_location FROM runs "
            "JOIN experiments USING (experiment_id) "
            "WHERE artifact_location LIKE 'file:%/tracking/files' AND artifact_location != ?",
            [here],
        ).fetchall()
        for run, location, there in moved:
            if location.startswith(f"{there}/"):
                below = location.removeprefix(f"{there}/")
                # The run's files may exist only at the path from before the move.
                old = local_file_uri_to_path(location)
                if not (_files() / below).exists() and os.path.isdir(old):
                    shutil.copytree(old, _files() / below)
                connection.execute(
                    "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", [f"{here}/{below}", run]
                )
        connection.execute(
            "UPDATE experiments SET artifact_location = ?1 "
            "WHERE artifact_location LIKE 'file:%/tracking/files' AND artifact_location != ?1",
            [here],
        )
