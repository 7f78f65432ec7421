"""The writes to one MLflow run, each of which can be repeated without logging anything twice."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from shotlab.core.config import flattened
from shotlab.core.layout import shared_root
from shotlab.pipeline.tracking.refusals import is_unreachable, quoted, warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from mlflow import MlflowClient
    from mlflow.entities import Run

PARENT = "mlflow.parentRunId"

Point = Mapping[str, float]


class Writer:
    """Adds to `run` what it lacks. A method raises only if the whole store has failed."""

    def __init__(self, client: "MlflowClient", run: "Run") -> None:
        self.client, self.id = client, str(run.info.run_id)
        self.params = set(run.data.params)
        self.steps = {
            (name, metric.step)
            for name in run.data.metrics
            for metric in client.get_metric_history(self.id, name)
        }

    def end(self, status: str, milliseconds: int | None = None) -> None:
        with self._or_left_out("its end"):
            self.client.set_terminated(self.id, status, milliseconds)

    def tag(self, name: str, value: str) -> None:
        with self._or_left_out("a tag"):
            self.client.set_tag(self.id, _allowed(name), value)

    def log_params(self, params: Mapping[str, Any]) -> None:
        from mlflow.entities import Param

        new = {name: value for name, value in as_logged(params).items() if name not in self.params}
        with self._or_left_out("parameters"):
            self.client.log_batch(self.id, params=[Param(*pair) for pair in new.items()])
        self.params.update(new)

    def log_metrics(self, *points: Point) -> None:
        """Log each point at its `step`, or at step 0 if it has none."""
        from mlflow.entities import Metric

        new, now = [], int(time.time() * 1000)
        for point in points:
            step = int(point.get("step", 0))
            for name, value in point.items():
                key = _allowed(name), step
                if name != "step" and value is not None and key not in self.steps:
                    self.steps.add(key)
                    new.append(Metric(key[0], float(value), now, step))
        with self._or_left_out("metrics"):
            self.client.log_batch(self.id, new)

    def log_dataset(self, name: str, fingerprint: str) -> None:
        from mlflow.entities import Dataset, DatasetInput

        dataset = Dataset(name, fingerprint[:32], source_type="code", source="{}")
        with self._or_left_out("a data set"):
            self.client.log_inputs(self.id, [DatasetInput(dataset)])

    def log_curves(self, curve: Sequence[Point], names: Sequence[str], label: str) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5, 3.5))
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.82), xlabel="step", ylabel=label)
        for name in names:
            points = [point for point in curve if name in point]
            axes.plot([p["step"] for p in points], [p[name] for p in points], ".-", label=name)
        axes.legend()
        self.log_figure(figure, "curves.png")

    def log_figure(self, figure: "Figure", name: str) -> None:
        with self._or_left_out("files"):
            self.client.log_figure(self.id, figure, name)

    def log_folder(self, folder: str) -> None:
        """Log the files in `folder`. A relative path starts at the lab's own folder."""
        with self._or_left_out("files"):
            self.client.log_artifacts(self.id, str(shared_root() / folder))

    @contextmanager
    def _or_left_out(self, what: str) -> Iterator[None]:
        """Go on without a value that the store refuses, or files that it has no place for."""
        try:
            yield
        except Exception as error:
            refused = getattr(error, "error_code", "") == "INVALID_PARAMETER_VALUE"
            if not refused and (what != "files" or is_unreachable(error)):
                raise
            warn(f"MLflow says: {quoted(error)}\nThe run goes on without {what} in MLflow.")


def as_logged(params: Mapping[str, Any]) -> dict[str, str]:
    """Nested parameters as MLflow holds them: text under dotted names."""
    return {_allowed(name): str(value) for name, value in flattened(params).items()}


def _allowed(name: str) -> str:
    """The name, with an underscore for each character that MLflow refuses."""
    return re.sub(r"[^\w./ -]", "_", name)
