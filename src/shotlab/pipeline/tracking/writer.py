"""Every write to MLflow. Arguments are plain values, so that another process can send them."""

import platform
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shotlab.core.hashing import digest
from shotlab.core.layout import shared_root, work_root
from shotlab.pipeline.tracking.store import open_experiment

PARAMS_PER_BATCH = 100
KEY, FOLDER, OWNER = "shotlab.key", "shotlab.folder", "shotlab.owner"


class RunWriter:
    """The run that has this `key`, which is continued if it exists. `parent` is a key too."""

    def __init__(
        self, key: str, experiment: str, name: str, tags: dict[str, str], parent: str | None
    ) -> None:
        self.client, self.experiment_id = open_experiment(experiment)
        self.logged: set[tuple[str, int]] = set()
        place = {FOLDER: digest(platform.node(), str(shared_root())), OWNER: _owner(work_root())[0]}
        if found := self._search(KEY, key):
            self.id: str = found[0].info.run_id
            self._resume(found[0], place)
        else:
            if parent and (found := self._search(KEY, parent)):
                tags = tags | {"mlflow.parentRunId": found[0].info.run_id}
            run = self.client.create_run(self.experiment_id, None, tags | place | {KEY: key}, name)
            self.id = run.info.run_id
        if not parent:
            self._end_abandoned(place[FOLDER])

    def end(self, status: str) -> None:
        self.client.set_terminated(self.id, status)

    def log_params(self, params: Mapping[str, str]) -> None:
        from mlflow.entities import Param

        flat = [Param(name, value) for name, value in params.items()]
        for start in range(0, len(flat), PARAMS_PER_BATCH):
            self.client.log_batch(self.id, params=flat[start : start + PARAMS_PER_BATCH])

    def log_metrics(self, point: Mapping[str, float]) -> None:
        """No metric is logged twice at one step, although a resumed run sends its curve again."""
        from mlflow.entities import Metric

        step, now = int(point.get("step", 0)), int(time.time() * 1000)
        names = [name for name in point if name != "step" and (name, step) not in self.logged]
        self.client.log_batch(self.id, [Metric(name, point[name], now, step) for name in names])
        self.logged.update((name, step) for name in names)

    def log_dataset(self, name: str, fingerprint: str) -> None:
        from mlflow.entities import Dataset, DatasetInput

        dataset = Dataset(name, fingerprint[:32], source_type="code", source="{}")
        self.client.log_inputs(self.id, [DatasetInput(dataset)])

    def tag(self, name: str, value: str) -> None:
        self.client.set_tag(self.id, name, value)

    def log_curves(
        self, curve: Sequence[Mapping[str, float]], names: Sequence[str], label: str
    ) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5, 3.5))
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.82), xlabel="step", ylabel=label)
        for name in names:
            points = [point for point in curve if name in point]
            axes.plot([p["step"] for p in points], [p[name] for p in points], ".-", label=name)
        axes.legend()
        self.client.log_figure(self.id, figure, "curves.png")

    def log_folder(self, folder: str) -> None:
        self.client.log_artifacts(self.id, str(shared_root() / folder))

    def _search(self, tag: str, value: str, condition: str = "") -> list[Any]:
        return self.client.search_runs([self.experiment_id], f"tags.`{tag}` = '{value}'{condition}")

    def _resume(self, run: Any, place: dict[str, str]) -> None:
        for name, value in place.items():
            self.tag(name, value)
        self.client.update_run(self.id, status="RUNNING")
        for name in run.data.metrics:
            history = self.client.get_metric_history(self.id, name)
            self.logged.update((name, metric.step) for metric in history)

    def _end_abandoned(self, folder: str) -> None:
        """After a power cut no process was left to end this folder's runs."""
        for run in self._search(FOLDER, folder, " and attributes.status = 'RUNNING'"):
            if (owner := run.data.tags[OWNER]) != _owner(work_root())[0]:
                with suppress(Timeout), _lock(work_root(), owner).acquire(blocking=False):
                    if self.client.get_run(run.info.run_id).info.status == "RUNNING":
                        self.client.set_terminated(run.info.run_id, "KILLED")


@cache
def _owner(root: Path) -> tuple[str, object]:
    """This process's name, and the lock of that name that it holds for life."""
    name = uuid.uuid4().hex
    return name, _lock(root, name).acquire()


def _lock(root: Path, owner: str) -> FileLock:
    return FileLock(root / "locks" / digest(owner))
