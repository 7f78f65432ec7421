"""Train a recipe with its study's winning values. Of several models, each is a nested run."""

import csv
import io
from contextlib import nullcontext

from shotlab.core.recipe import Recipe, Training
from shotlab.core.storage import write_text
from shotlab.pipeline.run.start import in_processes, run_stage
from shotlab.pipeline.run.work import Work, working
from shotlab.training.loop import Point


def main(recipe: Recipe) -> None:
    in_processes(train_all, recipe, "training" if recipe.shared else None)


def train_all(recipe: Recipe) -> None:
    recipe.take_winners()
    inputs = [path for path in recipe.inputs if path.exists()]  # A study may be left out.
    with working(recipe, recipe.logged, inputs, recipe.hardware) as work:
        metrics: Point = {}
        for training in recipe.trainings():
            metrics |= train_one(recipe, training, work)
        if recipe.hardware.team.writes:
            work.headline(recipe, metrics)


def train_one(recipe: Recipe, training: Training, work: Work) -> Point:
    """Write its model and its curves. Returns its final metrics."""
    name, team = training.name, recipe.hardware.team
    title, folder = ", ".join(filter(None, [recipe.title, name])), work.folder / name
    with (
        work.run.child(title, folder / "run-id", model=name)
        if name
        else nullcontext(work.run) as run
    ):
        run.log_params(training.params)
        state = recipe.fit(training, recipe.session(title, folder, run.log_metrics))
        if not team.writes:
            return {}
        curve = [{key: round(value, 4) for key, value in point.items()} for point in state.curve]
        found = {"curve": curve, "best": state.best, **recipe.save(training)}
        work.details |= (
            {"models": work.details.get("models", {}) | {name: found}} if name else found
        )
        work.seconds += state.seconds
        final = {f"best_{key}": value for key, value in state.best.items() if "train" not in key}
        run.log_metrics(final)
        run.log_curves(state.curve, recipe.drawn, recipe.score)
    text = io.StringIO()  # For `dvc plots`, which wants a value in every cell.
    table = csv.DictWriter(
        text, ["step", *recipe.curves], extrasaction="ignore", lineterminator="\n"
    )
    table.writeheader()
    table.writerows(point for point in curve if point.keys() >= set(recipe.curves))
    write_text(recipe.curve_file(name), text.getvalue())
    return {f"{name}_{key}".lstrip("_"): value for key, value in final.items()}


if __name__ == "__main__":
    run_stage(main)
