"""Train a recipe with its study's winning values. Of several models, each is a nested run."""

import csv
import io
from contextlib import nullcontext
from pathlib import Path

from shotlab.core.config import flattened
from shotlab.core.storage import write_text
from shotlab.pipeline.freshness import weights_digest
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run.start import in_processes, run_stage
from shotlab.pipeline.run.work import Work, working
from shotlab.training.loop import Point
from shotlab.training.recipe import Run, Training


def main(stage: Stage) -> None:
    in_processes(train_all, stage, "training" if stage.run and stage.run.recipe.parallel else None)


def train_all(stage: Stage) -> None:
    assert stage.run
    run = stage.run.with_winners()
    with working(stage, run.recorded_params, run.fingerprint, run.hardware) as work:
        # params.yaml has only a study's first trial, so DVC is given the values that were used.
        tuned = {name for values in run.winners.values() for name in values}
        for key, value in flattened(run.recorded_params).items():
            if key.partition(".")[2] in tuned and type(value) in (int, float):
                work.metrics[f"used.{key}"] = value
        for training in run.trainings():
            train_one(run, training, work)
        if run.hardware.team.writes:
            if run.several:
                run.product.mkdir(parents=True, exist_ok=True)
            earlier = {
                one.title: weights_digest(one) for one in map(run.of, run.recipe.starts_from)
            }
            work.details |= {"sha256": weights_digest(run), "starts_from": earlier}


def train_one(run: Run, training: Training, work: Work) -> None:
    """Write its model and its curves, and note its final metrics."""
    name = training.name
    title, folder = ", ".join(filter(None, [run.title, name])), work.folder / name
    nested = work.mlflow.child(title, folder / "run-id", model=name) if name else None
    with nested or nullcontext(work.mlflow) as mlflow:
        if name:
            mlflow.log_params(run.recorded_params.get(name, {}))
        state = training.fit(training.job, run.session(training, title, folder, mlflow.log_metrics))
        if not run.hardware.team.writes:
            return
        curve = [{key: round(value, 4) for key, value in point.items()} for point in state.curve]
        found = {"curve": curve, "best": state.best, **run.save(training)}
        work.details |= (
            {"models": work.details.get("models", {}) | {name: found}} if name else found
        )
        work.seconds += state.seconds
        final = {f"best_{key}": value for key, value in state.best.items() if "train" not in key}
        work.metrics |= {f"{name}_{key}".lstrip("_"): value for key, value in final.items()}
        mlflow.log_metrics(final)
        mlflow.log_curves(state.curve, training.score)
    file = run.folder / (f"curves/{name}.csv" if name else "curves.csv")
    write_curve(file, curve, training.score)


def write_curve(file: Path, curve: list[Point], score: str) -> None:
    """For `dvc plots`, which wants a value in every cell, and draws the last column."""
    others = [name for name in ("train_loss", "train_accuracy", "sparsity") if name in curve[-1]]
    text, columns = io.StringIO(), ["step", *others, score]
    table = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    table.writerows(point for point in curve if point.keys() >= set(columns))
    write_text(file, text.getvalue())


if __name__ == "__main__":
    run_stage(main)
