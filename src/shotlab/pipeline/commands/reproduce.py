"""`shotlab reproduce`: one stored row trained and scored again, in a folder of its own."""

import contextlib
import math
import os
import runpy
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from scipy.special import stdtrit

from shotlab.core.code import REPOSITORY
from shotlab.core.hashing import digest
from shotlab.core.lab import PARAMS, Lab, ParallelParams
from shotlab.core.layout import work_root
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.freshness import why_stale
from shotlab.pipeline.plan import stages_for
from shotlab.pipeline.profiles import FOLDER, find_profile
from shotlab.pipeline.run import provenance
from shotlab.pipeline.run.failures import plain_errors
from shotlab.report.results import Setting
from shotlab.report.table import Row, Table

# What the run makes for itself. It sees the rest of the project through links.
OWN = {"artifacts", "results", "reports", "tracking", "winners", ".work", ".git", PARAMS.name}
SHARED = {"DVC_ROOT", "MLFLOW_TRACKING_URI", "OPTUNA_STORAGE"}


def reproduce(
    method: str, dataset: str | None, seed: int | None, profile: str | None
) -> Iterator[str]:
    """The stored and the new test scores, and whether they differ by more than seeds do.

    If stages share out the method's tasks, each stage's come as soon as it has ended.
    """
    file, seeds = _stored_row(method, dataset, profile)
    chosen = [one for one in seeds if seed in (None, one.seed)]
    if not chosen:
        have = ", ".join(dict.fromkeys(str(one.seed) for one in seeds))
        raise ShotlabError(
            f"{method} has no stored scores for seed {seed}. It has them for {have}."
        )
    for group in dict.fromkeys(one.group for one in chosen):
        yield _again(file, next(one for one in chosen if one.group == group), seeds)


def _again(file: Path, row: Scoring, seeds: list[Scoring]) -> str:
    stored = {one.seed: Scores.load(one.file) for one in seeds if one.group == row.group}
    with _apart(file, row) as folder, plain_errors():
        lab = row.lab.model_copy(update={"work": work_root(), "parallel": ParallelParams()})
        for stage in stages_for([replace(row, lab=lab)]):
            if not stage.record.exists():  # An interrupted run has finished the others.
                runpy.run_path(str(REPOSITORY / "stages" / f"{stage.script}.py"))["main"](stage)
        again = Scores.load(row.file)
    shutil.rmtree(folder)
    title = f"{row.method.name} on {row.place}, seed {row.seed} of the {row.lab.profile} profile"
    return f"{title}, on test episodes:\n\n{_compared(again, stored)}"


def _stored_row(
    method: str, dataset: str | None, profile: str | None
) -> tuple[Path, list[Scoring]]:
    """The first file of parameters that has stored scores of the method, and each of its seeds."""
    files = [find_profile(profile)] if profile else [PARAMS, *sorted(FOLDER.glob("*.yaml"))]
    for file in files:
        if not Path("results", Lab.read(file).profile).is_dir():
            continue
        stages = load_plan(file)
        every = (one for stage in stages for one in stage.scorings if one.method.name == method)
        if found := [one for one in every if dataset in (None, one.dataset) and one.file.exists()]:
            seeds = [one for one in found if one.dataset == found[0].dataset]
            if why := next(filter(None, (why_stale(one, stages) for one in seeds)), ""):
                raise ShotlabError(
                    f"The stored scores of {method} are not those of {file}: {why}.\n"
                    "Undo the change, or name the profile that made them with --profile."
                )
            return file, seeds
    where = f" on {dataset}" * bool(dataset) + f" in the {profile} profile" * bool(profile)
    raise ShotlabError(f"results/ has no scores of {method}{where}. The reports list the rows.")


@contextlib.contextmanager
def _apart(file: Path, row: Scoring) -> Iterator[Path]:
    """Work in a folder that has none of the project's results, checkpoints or runs."""
    key = digest(row.lab.values, str(row.file), provenance.commit())
    folder = work_root() / "reproduce" / key
    folder.mkdir(parents=True, exist_ok=True)
    Path("data/raw").mkdir(parents=True, exist_ok=True)  # So that a download is kept.
    for path in Path.cwd().iterdir():
        if path.name not in OWN and not (folder / path.name).is_symlink():
            (folder / path.name).symlink_to(path)
    if Path("winners").is_dir():
        shutil.copytree("winners", folder / "winners", dirs_exist_ok=True)
    # Nor does it log to a team's stores, or take their finished trials.
    shared = {name: os.environ.pop(name) for name in SHARED & os.environ.keys()}
    try:
        with contextlib.chdir(folder):
            yield folder
    finally:
        os.environ.update(shared)


def _compared(again: Scores, stored: dict[int, Scores]) -> str:
    """Two trainings differ by chance with √2 times the deviation that the stored seeds show."""
    rows: list[Row] = []
    for new in (series for series in again.series if series.split == "test"):
        means = {
            seed: fmean(old.values)
            for seed, scores in stored.items()
            for old in scores.series
            if (old.split, old.metric, old.episodes) == (new.split, new.metric, new.episodes)
        }
        if again.seed not in means:
            raise ShotlabError(
                f"This copy of {again.dataset} has other images than the stored scores had, so the "
                "episodes differ.\nThe report names the fingerprint of the copy that it used."
            )
        difference, count = fmean(new.values) - means[again.seed], len(means)
        row: Row = {
            "Task": Setting(again.dataset, new.way, new.shot).task,
            "Metric": new.metric,
            "Stored": f"{means[again.seed]:.2f}",
            "Again": f"{fmean(new.values):.2f}",
            "Difference": f"{difference:+z.2f}",
        }
        if count > 1:
            spread = stdtrit(count - 1, 0.975) * math.sqrt(2) * stdev(means.values())
            row |= {
                "Spread": f"±{spread:.2f}",
                "Within it": "yes" if abs(difference) <= spread else "NO",
            }
        rows.append(row)
    note = (
        f"The spread is how far two trainings may differ by chance (95%), from {len(stored)} seeds."
        if len(stored) > 1
        else "Only one seed is stored, so the spread between seeds is not known."
    )
    return f"{Table(rows).plain()}\n\n{note}"
