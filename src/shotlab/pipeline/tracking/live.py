"""A stage's MLflow run, logged while the stage works. No failure of MLflow stops the stage."""

import platform
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from shotlab.core.hashing import digest
from shotlab.core.layout import shared_root, work_root
from shotlab.core.storage import write_text
from shotlab.pipeline.tracking import refusals, store
from shotlab.pipeline.tracking.writer import PARENT, Point, Writer

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# A run's tags for the lab that it ran in, and for the lock that its process holds until it ends.
FOLDER, OWNER = "shotlab.folder", "shotlab.owner"
# After a server gave no answer, the stages that start within this time do not ask it.
ABSENT_SECONDS = 300


@dataclass
class _Connection:
    """What a run shares with its children. `client` is None once MLflow has failed."""

    client: "MlflowClient | None" = None
    experiment: str = ""


class LiveRun:
    """A context manager for one run, which ends as FINISHED, FAILED or KILLED.

    `memo` is a file that keeps the run's id. If it exists, that run is continued.
    """

    def __init__(
        self, experiment: str, name: str, tags: Mapping[str, str], memo: Path | None = None
    ) -> None:
        self._prepare(_Connection(), tags)
        with self._guarded():
            if _was_just_absent():
                uri = refusals.without_password(store.store_uri())
                cause = f"MLflow could not be reached at {uri} a moment ago."
                refusals.warn(f"{cause}\n{refusals.CHECK_SERVER} {refusals.GOES_ON}")
                return
            self._connection.client = client = store.connect()
            self._connection.experiment = store.experiment_id(client, experiment)
            self._open(name, memo)
            end_abandoned(client, self._connection.experiment)

    @classmethod
    def off(cls) -> Self:
        """A run that logs nothing, and does not import MLflow."""
        run = cls.__new__(cls)
        run._prepare(_Connection(), {})
        return run

    def child(self, name: str, memo: Path | None = None, /, **tags: str) -> "LiveRun":
        """A nested run, with this run's tags and `tags`."""
        run = LiveRun.off()
        run._prepare(self._connection, self._tags | tags | {PARENT: self.id or ""})
        with run._guarded():
            run._open(name, memo)
        return run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        stopped = "FAILED" if kind and issubclass(kind, Exception) else "KILLED"
        self._write(Writer.end, stopped if kind else "FINISHED")
        if self._lock:
            self._lock.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)

    @property
    def id(self) -> str | None:
        """MLflow's id of the run, or None if the run could not be opened."""
        return self._writer.id if self._writer else None

    def log_params(self, params: Mapping[str, Any]) -> None:
        """Log nested parameters under dotted names."""
        self._write(Writer.log_params, params)

    def log_metrics(self, point: Point) -> None:
        """Log at the point's `step`, if it has one. A metric keeps its first value at a step."""
        self._write(Writer.log_metrics, point)

    def log_dataset(self, name: str, fingerprint: str) -> None:
        self._write(Writer.log_dataset, name, fingerprint)
        self.tag("fingerprint", fingerprint)

    def tag(self, name: str, value: str) -> None:
        self._tags[name] = value
        self._write(Writer.tag, name, value)

    def log_curves(self, curve: Sequence[Point], score: str) -> None:
        """Log a plot of `score`, such as val_accuracy, and of the other metrics of its kind."""
        kind = score.removeprefix("val_")
        if names := sorted({name for point in curve for name in point if kind in name}):
            self._write(Writer.log_curves, curve, names, score)

    def log_folder(self, path: Path) -> None:
        self._write(Writer.log_folder, str(path.resolve()))

    def _prepare(self, connection: _Connection, tags: Mapping[str, str]) -> None:
        self._connection, self._tags = connection, dict(tags)
        self._writer: Writer | None = None
        self._lock: FileLock | None = None

    def _open(self, name: str, memo: Path | None) -> None:
        if (client := self._connection.client) is None:
            return
        place = {FOLDER: _this_lab(), OWNER: uuid.uuid4().hex}
        self._lock = _owner_lock(place[OWNER])
        self._lock.acquire()
        if run := _remembered(client, memo):
            with store.store_lock():  # Or `end_abandoned` might end it as it starts again.
                for tag, value in place.items():
                    client.set_tag(run.info.run_id, tag, value)
                client.update_run(run.info.run_id, "RUNNING")
        else:
            run = client.create_run(self._connection.experiment, None, self._tags | place, name)
            if memo:
                write_text(memo, run.info.run_id)
        self._writer = Writer(client, run)

    def _write(self, method: Callable[..., None], *arguments: object) -> None:
        if self._connection.client and self._writer:
            with self._guarded():
                method(self._writer, *arguments)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Servers, proxies and database drivers all have their own.
            self._connection.client = None
            note_failure(error)


def note_failure(error: Exception) -> None:
    """Warn that the store has failed. If it gave no answer, spare the next stages the wait."""
    refusals.warn(f"{refusals.explained(error, store.store_uri())} {refusals.GOES_ON}")
    if refusals.is_unreachable(error):
        with suppress(OSError):
            absence_mark().parent.mkdir(exist_ok=True)
            absence_mark().touch()


def absence_mark() -> Path:
    """The file whose time says when the store last gave no answer."""
    return work_root() / f"mlflow-absent-{digest(store.store_uri())}"


def end_abandoned(client: "MlflowClient", experiment: str) -> None:
    """Mark as KILLED this lab's runs whose process has died."""
    query = "attributes.status = 'RUNNING'"
    if store.named_uri():  # The locks of other labs cannot be seen from here.
        query += f" and tags.`{FOLDER}` = '{_this_lab()}'"
    with store.store_lock():
        for run in client.search_runs([experiment], query):
            if owner := run.data.tags.get(OWNER):
                with suppress(Timeout), _owner_lock(owner).acquire(blocking=False):
                    # It may have ended properly between the search and the lock.
                    if client.get_run(run.info.run_id).info.status == "RUNNING":
                        client.set_terminated(run.info.run_id, "KILLED")


def _remembered(client: "MlflowClient", memo: Path | None) -> "Run | None":
    """The run that `memo` names, unless this store lacks it or a user has deleted it."""
    from mlflow.exceptions import MlflowException

    if memo is None or not memo.exists():
        return None
    try:
        run = client.get_run(memo.read_text())
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    return run if run.info.lifecycle_stage == "active" else None


def _was_just_absent() -> bool:
    mark = absence_mark()
    return mark.exists() and time.time() - mark.stat().st_mtime < ABSENT_SECONDS


def _this_lab() -> str:
    return digest(platform.node(), str(shared_root()))


def _owner_lock(owner: str) -> FileLock:
    return FileLock(work_root() / "locks" / digest(owner))
