"""Adding to MLflow whatever it lacks of results/, and of what waits in tracking/unsent/."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from shotlab.core.hashing import digest, file_digest
from shotlab.core.layout import shared_root
from shotlab.core.storage import read_json
from shotlab.pipeline.tracking import store, views
from shotlab.pipeline.tracking.live import absence_mark, end_abandoned, note_failure
from shotlab.pipeline.tracking.views import Record, View
from shotlab.pipeline.tracking.writer import PARENT, Writer, as_logged

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

RESULTS = Path("results")
# A run's tags for its file and that file's content. An experiment's covers all its files.
FILE, CONTENT = "file", "shotlab.content"
NOT_CURRENT = " (not current)"
# The name under which the table of methods keeps its filter, order and columns.
VIEW = "methods"
# The tag by which the messages in tracking/unsent name a run.
KEY = "shotlab.key"
UNSENT_METHODS = ("log_params", "log_metrics", "log_dataset", "log_curves", "log_folder", "tag")


def sync(profiles: Iterable[str] | None = None) -> None:
    """Bring MLflow up to date with these profiles' results, or with all. A failure only warns."""
    try:
        client = store.connect()
        with FileLock(store.database().with_name(".sync.lock")):
            _send_unsent(client)
            for profile in _all_profiles(client) if profiles is None else profiles:
                _sync_profile(client, profile)
            for experiment in client.search_experiments():
                end_abandoned(client, experiment.experiment_id)
        absence_mark().unlink(missing_ok=True)
    except Exception as error:  # Servers, proxies and database drivers all have their own.
        note_failure(error)


def table_name(profile: str) -> str:
    """The name of the experiment that has one run for each method, data set and seed."""
    return f"{profile} methods"


def _all_profiles(client: "MlflowClient") -> list[str]:
    """The profiles in results/, and those whose results have gone since they were last shown."""
    earlier = [] if store.named_uri() else client.search_experiments()
    names = {experiment.name for experiment in earlier if CONTENT in experiment.tags}
    return sorted(names | {folder.name for folder in RESULTS.glob("*/")})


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
            self.runs[run.info.run_id] = run
        number = str(run.info.run_id)
        if run.info.lifecycle_stage != "active":
            return number
        for (tag, value), child in view.children.items():
            found = self.tagged({PARENT: number, tag: value})
            self.show(child, found[0] if found else None, {PARENT: number})
        unfinished = run.info.status != "FINISHED"
        if view.study and (unfinished or run.data.tags.get(CONTENT) != tags[CONTENT]):
            from shotlab.report.studies import figure  # matplotlib is slow to import.

            drawing = None
            with views.or_skipped(Path(tags[FILE])):
                drawing = figure(view.study)
            if drawing:
                Writer(self.client, run).log_figure(drawing, "study.png")
        if unfinished:
            writer = Writer(self.client, run)
            writer.log_params(view.params)
            writer.log_metrics(*view.points)
            if view.tags.get("fingerprint"):
                writer.log_dataset(view.tags["dataset"], view.tags["fingerprint"])
            writer.end("FINISHED", run.info.start_time + duration)
        for name, value in tags.items():
            if run.data.tags.get(name) != value:
                self.client.set_tag(number, name, value)
                run.data.tags[name] = value
        return number


def _sync_profile(client: "MlflowClient", profile: str) -> None:
    paths = sorted((RESULTS / profile).rglob("*.json"))
    if not paths and client.get_experiment_by_name(profile) is None:
        return
    contents = {path: digest(path.as_posix(), file_digest(path)) for path in paths}
    number, state = store.experiment_id(client, profile), digest([*contents.values()], _in_copy())
    if client.get_experiment(number).tags.get(CONTENT) == state:
        return
    stages, records, links = _Experiment(client, profile), {}, {}
    scored = {path: content for path, content in contents.items() if path.parent.name == "scores"}
    for path in paths:
        view = None
        with views.or_skipped(path):
            if path not in scored and (record := views.read_record(path)):
                view = views.stage_view(path, record)
        if view and record:
            tags = {FILE: path.as_posix(), CONTENT: contents[path]}
            run = stages.show(view, _run_of(stages, record, view, contents[path]), tags)
            records[path], links[path] = record, (stages.id, run)
    if scored or client.get_experiment_by_name(table_name(profile)):
        _sync_scores(_Experiment(client, table_name(profile)), scored, records, links)
    client.set_experiment_tag(number, CONTENT, state)


def _sync_scores(
    table: _Experiment,
    contents: dict[Path, str],
    records: dict[Path, Record],
    links: dict[Path, tuple[str, str]],
) -> None:
    """Give each score file a run, and tag as `current` those that results/ stands behind today.

    `links` has the experiment and the run of each record.
    """
    current, shown = set(), []
    for path, content in contents.items():
        view = None
        with views.or_skipped(path):
            scores = read_json(path, "scores")
            origin = scores.get("origin") or views.inferred_origin(path, scores["method"], records)
            view = views.score_view(path, scores, origin)
        if view is None:
            continue
        models = {Path(model["record"]): model for model in origin["models"]}
        behind = [file for file, model in models.items() if _describes(records.get(file), model)]
        if len(behind) == len(models):
            current.add(content)
        if not (found := table.tagged({CONTENT: content})):
            view.tags.update(_link_tags({file: links[file] for file in behind}, models))
            view.tags["dvc_experiment"] = os.environ.get("DVC_EXP_NAME", "workspace")
            view.tags["current"] = str(content in current and not _in_copy()).lower()
        table.show(view, found[0] if found else None, {FILE: path.as_posix(), CONTENT: content})
        shown.append(view)
    if not _in_copy():
        _mark_current(table, current, {path.as_posix() for path in contents})
    if shown:
        table.client.set_experiment_tag(table.id, f"mlflow.sharedViewState.{VIEW}", _layout(shown))


def _describes(record: Record | None, model: Record) -> bool:
    """Whether the record is of the training that a score's origin names, and not of a later one."""
    if record is None or record["params"] != model["params"]:
        return False
    return "sha256" not in record.keys() & model.keys() or record["sha256"] == model["sha256"]


def _mark_current(table: _Experiment, current: set[str], files: set[str]) -> None:
    """Set each run's tag `current`, and say in its name too if it is not."""
    for run in table.runs.values():
        tags = run.data.tags
        # On a team's server, a file that this lab lacks may be a colleague's.
        ours = FILE in tags and (tags[FILE] in files or not store.named_uri())
        if ours and run.info.lifecycle_stage == "active":
            is_current = tags[CONTENT] in current
            name = run.info.run_name.removesuffix(NOT_CURRENT) + ("" if is_current else NOT_CURRENT)
            if (name, str(is_current).lower()) != (run.info.run_name, tags["current"]):
                table.client.update_run(run.info.run_id, name=name)
                table.client.set_tag(run.info.run_id, "current", str(is_current).lower())


def _link_tags(links: dict[Path, tuple[str, str]], models: dict[Path, Record]) -> dict[str, str]:
    """The tags that lead from a score's run to its trainings: their ids, and a description."""
    lines = []
    for file, (experiment, run) in links.items():
        lines.append(f"- [`{file.as_posix()}`](#/experiments/{experiment}/runs/{run})")
        if models[file].get("file"):
            lines[-1] += f" made `{models[file]['file']}`, SHA-256 `{models[file]['sha256']}`"
    if not lines:
        return {}
    return {
        "training_runs": " ".join(run for _, run in links.values()),
        "mlflow.note.content": "\n".join(["The trainings behind these scores:", "", *lines]),
    }


def _layout(shown: list[View]) -> str:
    """The table of methods as MLflow's UI saves a view: the most scored data set, best first."""
    ((dataset, _),) = Counter(view.tags["dataset"] for view in shown).most_common(1)
    points = [view.points[0] for view in shown if view.tags["dataset"] == dataset]
    counts = Counter(name for point in points for name in point if name != "parameters")
    metrics = [f"metrics.`{name}`" for name, _ in [*counts.most_common(2), ("parameters", 0)]]
    state = {
        "searchFilter": f"tags.current = 'true' and tags.dataset = '{dataset}'",
        "selectedColumns": [*metrics, "tags.`method`", "tags.`seed`", "tags.`transductive`"],
        "orderByKey": metrics[0],
        "orderByAsc": "accuracy" not in metrics[0],
    }
    return json.dumps(state)


def _in_copy() -> bool:
    """Whether this runs in the copy that DVC makes for an experiment, not in the lab itself."""
    return Path.cwd().resolve() != shared_root()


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


def _send_unsent(client: "MlflowClient") -> None:
    """Send the calls that wait in tracking/unsent/ for this store, the oldest first."""
    for name in [uri] if (uri := store.named_uri()) else [None, ""]:
        for path in sorted((store.database().parent / "unsent" / digest(name)).glob("*.json")):
            messages = None
            with views.or_skipped(path):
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
