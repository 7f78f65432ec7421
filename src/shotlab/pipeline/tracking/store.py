"""The MLflow store: the project's own SQLite file, unless MLFLOW_TRACKING_URI names another."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from shotlab.core.layout import shared_root
from shotlab.core.storage import atomic
from shotlab.pipeline.tracking.moving import follow_the_lab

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
    return _address(database())


def named_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI")


def import_mlflow() -> "type[MlflowClient]":
    for variable, value in (QUIET | IMPATIENT).items():
        os.environ.setdefault(variable, value)
    from mlflow import MlflowClient

    return MlflowClient


@contextmanager
def connected(uri: str | None) -> "Iterator[MlflowClient]":
    """A client of the store at `uri`, or of the lab's own. The lab's other processes wait."""
    database().parent.mkdir(exist_ok=True)
    # Two processes that create the database at once corrupt it.
    with FileLock(database().with_name(".mlflow.lock")):
        if not (uri or (database().exists() and database().stat().st_size)):
            _create_database()
        client = import_mlflow()(uri or own_uri())
        if not uri:
            follow_the_lab(database(), _files())
        yield client


def open_experiment(name: str) -> "tuple[MlflowClient, str]":
    """A client, and the id of the experiment, which is made if it is new."""
    with connected(uri := named_uri()) as client:
        if (experiment := client.get_experiment_by_name(name)) is None:
            # Without this tag the UI opens on its pages for language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return client, client.create_experiment(name, None if uri else _files().as_uri(), tags)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return client, experiment.experiment_id


def _files() -> Path:
    return database().with_name("files")


def _address(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def _create_database() -> None:
    """Whole or not at all: MLflow cannot finish migrations that were cut short."""
    # An earlier shotlab read a % or ? in the path as a URL's. It left an empty file here, and
    # kept the runs there.
    stray = Path(unquote(str(database()).partition("?")[0]))
    with atomic(database()) as scratch:
        if database().exists() and stray != database() and stray.is_file():
            shutil.copyfile(stray, scratch)
        else:
            import_mlflow()(_address(scratch)).search_experiments()
