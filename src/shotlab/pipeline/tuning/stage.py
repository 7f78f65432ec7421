"""A stage that runs a study of short trainings, and writes the winner."""

import logging
import os
from pathlib import Path
from typing import Any

from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial

from shotlab.core.code import code_digest
from shotlab.core.config import flattened
from shotlab.core.hashing import content_digest, digest
from shotlab.core.layout import shared_root
from shotlab.core.recipe import Recipe, Study
from shotlab.core.space import StudyParams
from shotlab.core.storage import read_json, write_json
from shotlab.errors import DivergedError
from shotlab.pipeline.run.scratch import scratch
from shotlab.pipeline.run.work import Work, working
from shotlab.pipeline.tuning.stores import VARIABLE, open_store
from shotlab.pipeline.tuning.study import SharedStudy, first_number, importances, winner
from shotlab.training.loop import Point, train

log = logging.getLogger(__name__)


def tune(step: Study) -> None:
    """Try changes to the recipe as written. With no trials, the winner changes nothing."""
    recipe, study = step.recipe, step.recipe.study_params()
    recipe.tuned = {"steps": study.steps, "validate_every": study.validate_every}
    params = {step.artifact: study.model_dump(), "trial": recipe.params.model_dump()}
    with working(step, params | recipe.context, step.inputs, recipe.hardware) as work:
        # What a winner is good for. No seed, machine or code is part of it.
        earlier = [one.logged for one in step.needs() if isinstance(one, Recipe)]
        key = digest(params, recipe.context, earlier, step.fingerprint)
        file = Path(
            "winners", step.lab.profile, f"{step.dataset}-{step.label.replace(' ', '-')}.json"
        )
        found = read_json(file, "winner") if study.reuse and file.exists() else {}
        if found.get("key") == key:
            log.info("%s: taking the winner in %s", step.title, file)
        else:
            found = _search(step, study, work) if study.trials else {"values": {}}
            if study.reuse:
                write_json(file, "winner", found | {"key": key})
        work.run.log_params({"winner": found["values"]})
        work.seconds, work.details = found.get("seconds", 0.0), found.get("details", {})
        content = {"values": found["values"], "fingerprint": step.fingerprint, "params": params}
        write_json(step.product[0], "winner", content)


def _search(step: Study, study: StudyParams, work: Work) -> dict[str, Any]:
    recipe, short, written = step.recipe, step.recipe.tuned, step.recipe.params.model_dump()
    # Workers on unlike hosts may share a database's study.
    machine = recipe.hardware.bfloat16 if os.getenv(VARIABLE) else recipe.hardware.described()
    # All that decides a trial's score. The number of trials does not, so it can be raised.
    key = digest(
        [study.model_dump(exclude={"trials", "reuse"}), written, recipe.context],
        [code_digest(*step.modules), machine, content_digest(step.inputs)],
    )
    title = f"{step.lab.profile}-{step.dataset}-{step.name or step.stage}-{key[:8]}"
    store = open_store(shared_root() / "tracking" / "optuna.log")

    sign = -1 if recipe.minimise else 1  # Optuna is told to maximise.

    def objective(trial: Trial) -> float:
        recipe.tuned = short | trial.params
        with scratch(digest(title, first_number(trial), trial.params)) as folder:
            outcome = _attempt(trial, step, work, folder)
        if isinstance(outcome, Exception):
            raise outcome
        return sign * outcome

    trials = SharedStudy(store, title, study, flattened(written)).run(objective)
    return _conclude(trials, title, work, recipe.score, sign)


def _attempt(trial: Trial, step: Study, work: Work, folder: Path) -> float | Exception:
    """The trial's score, or why it has none. After an interruption it carries on from `folder`."""
    number, job = first_number(trial), step.recipe.job()
    title, score = f"{step.title} trial {number}", step.recipe.score
    with work.run.child(title, folder / "run-id", trial=str(number)) as run:

        def on_point(point: Point) -> None:
            run.log_metrics(point)
            if score in point and 0 < point["step"] < job.steps:
                trial.report(
                    -point[score] if step.recipe.minimise else point[score], int(point["step"])
                )
                if trial.should_prune():
                    raise TrialPruned

        run.log_params(trial.params)
        try:
            best = train(job, step.recipe.session(title, folder, on_point)).best[score]
        except (TrialPruned, DivergedError) as reason:
            run.tag("pruned" if isinstance(reason, TrialPruned) else "diverged", "true")
            return reason
        run.log_metrics({f"best_{score}": best})
        return best


def _conclude(
    trials: list[FrozenTrial], title: str, work: Work, score: str, sign: int
) -> dict[str, Any]:
    best = winner(trials)
    log.info("%s: trial %d wins, with %s", title, first_number(best), best.params)
    work.run.tag("study", title)
    work.run.log_metrics({f"best_{score}": sign * best.values[0]})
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
    return {"values": best.params, "seconds": seconds, "details": details}
