"""A stage that meta-trains several models, each as a nested MLflow run."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from shotlab.bsmall.core.job import MetaJob, Problem
from shotlab.bsmall.core.params import DropoutParams
from shotlab.bsmall.core.sparse import SparseModel
from shotlab.pipeline.stage import Stage, Work
from shotlab.pipeline.tracking import Run
from shotlab.pipeline.training import curve_csv, describe, rounded
from shotlab.storage import write_text
from shotlab.training.device import Hardware
from shotlab.training.loop import Point, Session, train

log = logging.getLogger(__name__)


def float32_hardware(stage: Stage) -> Hardware:
    """A weight's σ and an inner step are both too small beside θ for bfloat16."""
    return replace(Hardware.pick(stage.project.hardware), bfloat16=False, compile=False)


def lost_layers(model: SparseModel, title: str) -> list[str]:
    """The layers that have no weight left, each with a warning."""
    lost = [layer for layer, sparsity in model.sparsity_by_layer.items() if sparsity == 100]
    for layer in lost:
        log.warning("%s: layer %s is pruned away, so the input is ignored.", title, layer)
    return lost


class MetaStage:
    """Writes `<folder>/models/<model>.safetensors`, `curves/<model>.csv` and `metrics.json`."""

    def __init__(self, stage: Stage, work: Work, folder: Path) -> None:
        self.stage, self.work, self.folder = stage, work, folder
        self.metrics: dict[str, float] = {}
        work.details["models"] = {}

    def train(self, name: str, problem: Problem, dropout: DropoutParams | None) -> None:
        job = MetaJob(problem, dropout, self.stage.training_seed)
        params = {**problem.params.model_dump(), **(dropout.model_dump() if dropout else {})}
        with self.run(name, params) as run:
            session = Session(
                f"{self.stage.title}, {name}",
                folder=self.work.folder / name,
                on_point=run.log_metrics,
                score=problem.score,
                minimise=problem.minimise,
                team=problem.hardware.team,
            )
            state = train(job, session)
            if session.team.writes:
                job.export().save(self.model(name), self.stage.fingerprint)
                self.keep(name, run, problem.score, state.curve, state.best, state.seconds)

    def model(self, name: str) -> Path:
        return self.folder / "models" / f"{name}.safetensors"

    @contextmanager
    def run(self, name: str, params: Mapping[str, Any]) -> Iterator[Run]:
        memo = self.work.folder / name / "run-id"
        with self.work.run.child(f"{self.stage.title}, {name}", memo, model=name) as run:
            run.log_params(params)
            yield run

    def keep(
        self, name: str, run: Run, score: str, curve: list[Point], best: Point, seconds: float
    ) -> None:
        final = {f"best_{key}": value for key, value in best.items() if "train" not in key}
        run.log_metrics(final)
        run.log_curves(curve, [score], score)
        self.metrics |= {f"{name}_{key}": value for key, value in final.items()}
        text = curve_csv(curve, ["train_loss", score, "sparsity"])
        write_text(self.folder / "curves" / f"{name}.csv", text)
        self.work.details["models"][name] = {
            "curve": list(map(rounded, curve)),
            "best": best,
            "lost_layers": lost_layers(SparseModel.load(self.model(name)), name),
        }
        self.work.seconds += seconds


@contextmanager
def meta_training(
    stage: Stage,
    name: str,
    params: Mapping[str, Any],
    hardware: Hardware,
    inputs: Sequence[Path] = (),
) -> Iterator[MetaStage]:
    with stage.working(name, params, inputs, describe(hardware)) as work:
        training = MetaStage(stage, work, stage.layout.artifacts(name, stage.seed))
        yield training
        if hardware.team.writes:
            work.headline(training.folder / "metrics.json", training.metrics)
