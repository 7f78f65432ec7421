"""A stage that runs a study of short trainings, and writes the winner."""

import logging
import os
from pathlib import Path
from typing import Any

from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial
from pydantic import BaseModel

from shotlab.core.config import flattened
from shotlab.core.hashing import content_digest, digest
from shotlab.core.layout import shared_root
from shotlab.core.space import as_choice, from_choices
from shotlab.core.storage import read_json, write_json
from shotlab.errors import DivergedError
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run.scratch import scratch
from shotlab.pipeline.run.work import Work, code_state, working
from shotlab.pipeline.tuning.stores import VARIABLE, open_store
from shotlab.pipeline.tuning.study import SharedStudy, first_number, importances, winner
from shotlab.training.loop import Point, train
from shotlab.training.recipe import Run, Training

log = logging.getLogger(__name__)


def tune(stage: Stage) -> None:
    """Try changes to the recipe as written. With no trials, the winner changes nothing."""
    assert stage.run
    study = stage.run.study_params
    run = stage.run.trying(study.length)
    params = study_params(run)
    with working(stage, params | run.context, run.fingerprint, run.hardware) as work:
        key, file = winner_key(run, run.fingerprint), reused_winner(stage)
        found = read_json(file, "winner") if study.reuse and file.exists() else {}
        if found.get("key") == key:
            log.info("%s: taking the winner in %s", stage.title, file)
        else:
            found = _search(stage, run, work) if study.trials else {"values": {}}
            if study.reuse:
                write_json(file, "winner", found | {"key": key})
        work.mlflow.log_params({"winner": found["values"]})
        work.seconds, work.details = found.get("seconds", 0.0), found.get("details", {})
        content = {"values": found["values"], "fingerprint": run.fingerprint, "params": params}
        write_json(run.winner_file, "winner", content)


def study_params(run: Run) -> dict[str, Any]:
    """The study's own parameters, and those of its first trial, which `run` is."""
    return {run.study_name: run.study_params.model_dump(), "trial": run.params.model_dump()}


def winner_key(run: Run, fingerprint: str) -> str:
    """A digest of what a winner is good for. No seed, machine or code is part of it."""
    earlier = [
        one.recorded_params | ({} if one.several else {one.recipe.section: _keyed(one.params)})
        for one in map(run.of, run.recipe.starts_from)
    ]
    own = study_params(run) | {"trial": _keyed(run.params)}
    return digest(own, run.context, earlier, fingerprint)


def _keyed(params: BaseModel) -> dict[str, Any]:
    """Its values, less the `ADDED` ones that have their defaults, which stored keys lack."""
    unset = {*getattr(params, "ADDED", ())} - params.model_dump(exclude_defaults=True).keys()
    return params.model_dump(mode="json", exclude=unset)


def reused_winner(stage: Stage) -> Path:
    """The file for git, in which a study with `reuse` keeps its winner."""
    name = f"{stage.dataset}-{stage.label.replace(' ', '-')}.json"
    return Path("winners", stage.lab.profile, name)


def _search(stage: Stage, run: Run, work: Work) -> dict[str, Any]:
    study, written = run.study_params, run.params.model_dump()
    # Workers on unlike hosts may share a database's study.
    machine = run.hardware.bfloat16 if os.getenv(VARIABLE) else run.hardware.described()
    # All that decides a trial's score. The number of trials does not, so it can be raised.
    key = digest(
        [study.model_dump(exclude={"trials", "reuse"}), written, run.context],
        [code_state(stage), machine, content_digest(stage.inputs)],
    )
    title = f"{stage.lab.profile}: {stage.label} on {stage.dataset} ({key[:8]})"
    store = open_store(shared_root() / "tracking" / "optuna.log")
    first = next(run.trainings())
    score, sign = first.score, -1 if first.minimise else 1  # Optuna is told to maximise.

    def objective(trial: Trial) -> float:
        training = next(run.trying(run.tuned | from_choices(trial.params)).trainings())
        with scratch(digest(title, first_number(trial), trial.params)) as folder:
            outcome = _attempt(trial, stage, training, work, folder)
        if isinstance(outcome, Exception):
            raise outcome
        return sign * outcome

    del first
    choices = {name: as_choice(value) for name, value in flattened(written).items()}
    trials = SharedStudy(store, title, study, choices).run(objective)
    return _conclude(trials, title, work, score, sign)


def _attempt(
    trial: Trial, stage: Stage, training: Training, work: Work, folder: Path
) -> float | Exception:
    """The trial's score, or why it has none. After an interruption it carries on from `folder`."""
    assert stage.run
    number, job, score = first_number(trial), training.job, training.score
    title = f"{stage.title} trial {number}"
    with work.mlflow.child(title, folder / "run-id", trial=str(number)) as mlflow:

        def on_point(point: Point) -> None:
            mlflow.log_metrics(point)
            if score in point and 0 < point["step"] < job.steps:
                trial.report(
                    -point[score] if training.minimise else point[score], int(point["step"])
                )
                if trial.should_prune():
                    raise TrialPruned

        mlflow.log_params(trial.params)
        try:
            best = train(job, stage.run.session(training, title, folder, on_point)).best[score]
        except (TrialPruned, DivergedError) as reason:
            mlflow.tag("pruned" if isinstance(reason, TrialPruned) else "diverged", "true")
            return reason
        mlflow.log_metrics({f"best_{score}": best})
        return best


def _conclude(
    trials: list[FrozenTrial], title: str, work: Work, score: str, sign: int
) -> dict[str, Any]:
    best = winner(trials)
    log.info("%s: trial %d wins, with %s", title, first_number(best), best.params)
    work.mlflow.tag("study", title)
    work.metrics[f"best_{score}"] = sign * best.values[0]
    seconds = sum(trial.duration.total_seconds() for trial in trials if trial.duration)
    details = {
        "study": title,
        "winner": first_number(best),
        "importances": importances(trials),
        "trials": [
            {
                "number": first_number(trial),
                "state": "diverged"
                if trial.user_attrs.get("diverged")
                else trial.state.name.lower(),
                "score": trial.value and sign * trial.value,
                "values": trial.params,
            }
            for trial in trials
        ],
    }
    return {"values": from_choices(best.params), "seconds": seconds, "details": details}
