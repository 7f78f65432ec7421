"""MLflow runs that end with a true status, and that carry on after an interruption."""

import time
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from shotlab.config import flattened
from shotlab.pipeline.store import open_experiment
from shotlab.storage import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARAMS_PER_BATCH = 100


class Run:
    """`memo` is a file that keeps the run's id. If it exists, that run is continued."""

    def __init__(
        self, experiment: str, name: str, tags: Mapping[str, str], memo: Path | None = None
    ) -> None:
        self.experiment, self.tags = experiment, dict(tags)
        self.client, self.experiment_id = open_experiment(experiment)
        self.logged: set[tuple[str, int]] = set()
        if memo and memo.exists() and self._resume(memo.read_text()):
            return
        self.id: str = self.client.create_run(
            self.experiment_id, tags=self.tags, run_name=name
        ).info.run_id
        if memo:
            write_text(memo, self.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        status = (
            "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        )
        self.client.set_terminated(self.id, status)

    def child(self, name: str, **tags: str) -> "Run":
        return Run(self.experiment, name, self.tags | tags | {"mlflow.parentRunId": self.id})

    def log_params(self, params: Mapping[str, Any]) -> None:
        from mlflow.entities import Param

        flat = [Param(name, str(value)) for name, value in flattened(params).items()]
        for start in range(0, len(flat), PARAMS_PER_BATCH):
            self.client.log_batch(self.id, params=flat[start : start + PARAMS_PER_BATCH])

    def log_metrics(self, point: Mapping[str, float]) -> None:
        """Log at the point's `step`, if it has one. No metric is logged twice at one step."""
        from mlflow.entities import Metric

        step, now = int(point.get("step", 0)), int(time.time() * 1000)
        names = [name for name in point if name != "step" and (name, step) not in self.logged]
        self.client.log_batch(self.id, [Metric(name, point[name], now, step) for name in names])
        self.logged.update((name, step) for name in names)

    def log_dataset(self, name: str, fingerprint: str) -> None:
        from mlflow.entities import Dataset, DatasetInput

        dataset = Dataset(name, fingerprint[:32], source_type="code", source="{}")
        self.client.log_inputs(self.id, [DatasetInput(dataset)])
        self.tag("fingerprint", fingerprint)

    def tag(self, name: str, value: str) -> None:
        self.tags[name] = value
        self.client.set_tag(self.id, name, value)

    def log_figure(self, figure: "Figure", name: str) -> None:
        self.client.log_figure(self.id, figure, f"{name}.png")

    def log_folder(self, folder: Path) -> None:
        self.client.log_artifacts(self.id, str(folder))

    def _resume(self, run_id: str) -> bool:
        """False if the run has since been deleted, or is in another store."""
        found = self.client.search_runs([self.experiment_id], f"attributes.run_id = '{run_id}'")
        if not found:
            return False
        self.id = run_id
        self.client.update_run(run_id, status="RUNNING")
        for name in found[0].data.metrics:
            history = self.client.get_metric_history(run_id, name)
            self.logged.update((name, metric.step) for metric in history)
        return True
