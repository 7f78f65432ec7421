"""Adding to MLflow whatever it lacks of results/, and of what waits in tracking/unsent/."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from shotlab.core.hashing import digest, file_digest
from shotlab.core.storage import read_json
from shotlab.errors import ShotlabError
from shotlab.pipeline.tracking import store, views
from shotlab.pipeline.tracking.live import absence_mark, end_abandoned, note_failure
from shotlab.pipeline.tracking.refusals import warn
from shotlab.pipeline.tracking.views import Record, View
from shotlab.pipeline.tracking.writer import PARENT, Writer, as_logged

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

RESULTS = Path("results")
# A run's tag for the content of its file, and an experiment's for that of all its files.
CONTENT = "shotlab.content"
# The tag by which the messages in tracking/unsent name a run.
KEY = "shotlab.key"
UNSENT_METHODS = ("log_params", "log_metrics", "log_dataset", "log_curves", "log_folder", "tag")


def sync(profiles: Iterable[str] | None = None) -> None:
    """Bring MLflow up to date with these profiles' results, or with all. A failure only warns."""
    try:
        client = store.connect()
        with FileLock(store.database().with_name(".sync.lock")):
            _send_unsent(client)
            for profile in result_profiles() if profiles is None else profiles:
                _sync_profile(client, profile)
            for experiment in client.search_experiments():
                end_abandoned(client, experiment.experiment_id)
        absence_mark().unlink(missing_ok=True)
    except Exception as error:  # Servers, proxies and database drivers all have their own.
        note_failure(error)


def result_profiles() -> list[str]:
    """The profiles that have a folder in results/."""
    return sorted(folder.name for folder in RESULTS.glob("*/"))


class _Experiment:
    """An experiment and its runs. Runs that a user has deleted count, so that they stay deleted."""

    def __init__(self, client: "MlflowClient", name: str) -> None:
        from mlflow.entities import ViewType

        self.client, self.id = client, store.experiment_id(client, name)
        self.runs: dict[str, Run] = {}
        token = None
        while True:
            page = client.search_runs([self.id], "", ViewType.ALL, page_token=token)
            self.runs |= {run.info.run_id: run for run in page}
            if not (token := page.token):
                break

    def tagged(self, tags: dict[str, str]) -> "list[Run]":
        """The runs that have all these tags, the latest first."""
        return [run for run in self.runs.values() if tags.items() <= run.data.tags.items()]

    def show(self, view: View, run: "Run | None", tags: dict[str, str]) -> str:
        """Create the view's run, or complete `run`. Returns its id.

        A run ends after its content is in, and an existing one gets `tags` after that, so the
        next call finishes what an interrupted one began.
        """
        duration = int(view.seconds * 1000)
        if run is None:
            start = int(time.time() * 1000) - duration
            run = self.client.create_run(self.id, start, view.tags | tags, view.name)
        number = str(run.info.run_id)
        if run.info.lifecycle_stage != "active":
            return number
        for (tag, value), child in view.children.items():
            found = self.tagged({PARENT: number, tag: value})
            self.show(child, found[0] if found else None, {PARENT: number})
        if run.info.status != "FINISHED":
            writer = Writer(self.client, run)
            writer.log_params(view.params)
            writer.log_metrics(*view.points)
            if view.tags.get("fingerprint"):
                writer.log_dataset(view.tags["dataset"], view.tags["fingerprint"])
            writer.end("FINISHED", run.info.start_time + duration if duration else None)
        for name, value in tags.items():
            if run.data.tags.get(name) != value:
                self.client.set_tag(number, name, value)
                run.data.tags[name] = value
        return number


def _sync_profile(client: "MlflowClient", profile: str) -> None:
    paths = sorted((RESULTS / profile).rglob("*.json"))
    contents = {path: digest(path.as_posix(), file_digest(path)) for path in paths}
    number, state = store.experiment_id(client, profile), digest(list(contents.values()))
    if client.get_experiment(number).tags.get(CONTENT) == state:
        return
    stages = _Experiment(client, profile)
    for path, content in contents.items():
        if path.parent.name != "scores" and (loaded := _stage(path)):
            record, view = loaded
            tags = {"record": path.as_posix(), CONTENT: content}
            stages.show(view, _run_of(stages, record, view, content), tags)
    client.set_experiment_tag(number, CONTENT, state)


def _stage(path: Path) -> tuple[Record, View] | None:
    with _or_skipped(path):
        if record := views.read_record(path):
            return record, views.stage_view(path, record)
    return None


def _run_of(stages: _Experiment, record: Record, view: View, content: str) -> "Run | None":
    """The run that the store already has for this record, whole or in part."""
    if found := stages.tagged({CONTENT: content}):
        return found[0]
    if record["mlflow_run"]:
        return stages.runs.get(record["mlflow_run"])
    # A run from tracking/unsent had no id when its record was written.
    same = ("stage", "dataset", "seed", "mlflow.source.git.commit")
    for run in stages.tagged({name: view.tags[name] for name in same if name in view.tags}):
        unclaimed = KEY in run.data.tags and not run.data.tags.keys() & {CONTENT, PARENT}
        if unclaimed and as_logged(record["params"]).items() <= run.data.params.items():
            return run
    return None


@contextmanager
def _or_skipped(path: Path) -> Iterator[None]:
    """Warn of a file that cannot be read, so that it does not keep the others out of MLflow."""
    try:
        yield
    except (ShotlabError, ValueError, KeyError, TypeError) as error:
        warn(f"MLflow will not show {path}, which cannot be read ({error}). Restore or delete it.")


def _send_unsent(client: "MlflowClient") -> None:
    """Send the calls that an earlier release kept for this store, the oldest first."""
    for name in [uri] if (uri := store.named_uri()) else [None, ""]:
        for path in sorted((store.database().parent / "unsent" / digest(name)).glob("*.json")):
            messages = None
            with _or_skipped(path):
                messages = read_json(path, "unsent")["messages"]
            if messages is None:
                continue
            writers: dict[str, Writer] = {}
            for key, method, arguments in messages:
                if method == "open":
                    writers[key] = Writer(client, _unsent_run(client, key, *arguments))
                elif method in (*UNSENT_METHODS, "end"):
                    getattr(writers[key], method)(*arguments)
            path.unlink()


def _unsent_run(
    client: "MlflowClient",
    key: str,
    experiment: str,
    name: str,
    tags: dict[str, str],
    parent: str | None,
) -> "Run":
    """The run with this key, which is created if the store lacks it. `parent` is a key too."""
    number = store.experiment_id(client, experiment)
    if found := client.search_runs([number], f"tags.`{KEY}` = '{key}'"):
        return found[0]
    if parent and (found := client.search_runs([number], f"tags.`{KEY}` = '{parent}'")):
        tags = tags | {PARENT: found[0].info.run_id}
    return client.create_run(number, None, tags | {KEY: key}, name)
