"""Every write to MLflow. Arguments are plain values, so that another process can send them."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from shotlab.pipeline.store import open_experiment
from shotlab.storage import write_text

PARAMS_PER_BATCH = 100


class Ledger:
    """One run. `memo` is a file that keeps its id. If that exists, the run is continued."""

    def __init__(
        self, experiment: str, name: str, tags: dict[str, str], memo: Path | None = None
    ) -> None:
        self.client, self.experiment_id = open_experiment(experiment)
        self.logged: set[tuple[str, int]] = set()
        if memo and memo.exists() and self._resume(memo.read_text()):
            return
        self.id: str = self.client.create_run(
            self.experiment_id, tags=tags, run_name=name
        ).info.run_id
        if memo:
            write_text(memo, self.id)

    def run_id(self) -> str:
        return self.id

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
