"""The MLflow store: the project's own SQLite file, unless MLFLOW_TRACKING_URI names another."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from shotlab.pipeline.layout import shared_root
from shotlab.storage import atomic

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_LOGGING_LEVEL": "WARNING"}
# By default a request to an absent server is retried for minutes. The outbox tries again itself.
IMPATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def database() -> Path:
    return shared_root() / "tracking" / "mlflow.db"


def own_uri() -> str:
    return f"sqlite:///{database()}"


def named_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI")


def import_mlflow() -> "type[MlflowClient]":
    for variable, value in (QUIET | IMPATIENT).items():
        os.environ.setdefault(variable, value)
    from mlflow import MlflowClient

    return MlflowClient


def open_experiment(name: str) -> "tuple[MlflowClient, str]":
    """A client, and the id of the experiment, which is made if it is new."""
    folder, uri = database().parent, named_uri()
    folder.mkdir(exist_ok=True)
    # Two processes that create the database at once corrupt it.
    with FileLock(folder / ".mlflow.lock"):
        if not (uri or database().exists()):
            _create_database()
        client = import_mlflow()(uri or own_uri())
        if (experiment := client.get_experiment_by_name(name)) is None:
            files = None if uri else (folder / "files").as_uri()
            # Without this tag the UI opens on its pages for language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, files, tags)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return client, experiment.experiment_id


def _create_database() -> None:
    """Whole or not at all: MLflow cannot finish migrations that were cut short."""
    with atomic(database()) as scratch:
        import_mlflow()(f"sqlite:///{scratch}").search_experiments()
