"""A stage that runs a study of short trainings, and writes the winner."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial

from shotlab.config import flattened
from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import DivergedError
from shotlab.hashing import digest, file_digest
from shotlab.pipeline.layout import shared_root
from shotlab.pipeline.scratch import scratch
from shotlab.pipeline.stage import Work
from shotlab.pipeline.training import TrainingStage, describe
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.pipeline.tuning.stores import VARIABLE, open_store
from shotlab.pipeline.tuning.study import SharedStudy, first_number, importances, winner
from shotlab.storage import write_json
from shotlab.training.loop import SCORE, Job, Point, Session, train
from shotlab.training.params import SGDParams

log = logging.getLogger(__name__)

P = TypeVar("P", bound=SGDParams)


def tune(
    training: TrainingStage,
    study: StudyParams,
    written: P,
    make_job: Callable[[P], Job],
    inputs: Sequence[Path] = (),
) -> None:
    """Try changes to `written`. With no trials, the winner changes nothing."""
    stage = training.stage
    name = "tune" if stage.method else stage.script.stem
    short = written.changed({"steps": study.steps, "validate_every": study.validate_every})
    params = {name: study.model_dump(), "trial": short.model_dump()}
    with training.working(name, params, inputs) as work:
        values: dict[str, Any] = {}
        if study.trials:
            # Workers on unlike hosts may share a database's study.
            machine = (
                training.hardware.bfloat16 if os.getenv(VARIABLE) else describe(training.hardware)
            )
            # All that decides a trial's score. The number of trials does not, so it can be raised.
            key = digest(
                [study.model_dump(exclude={"trials"}), short.model_dump(), training.params],
                [stage.code, machine],
                [file_digest(path) for path in [*training.inputs, *inputs]],
            )
            title = f"{stage.project.profile}-{stage.dataset}-{stage.method or name}-{key[:8]}"
            store = open_store(shared_root() / "tracking" / "optuna.log")
            shared = SharedStudy(store, title, study, flattened(short.model_dump()))

            def objective(trial: Trial) -> float:
                with scratch(digest(title, first_number(trial), trial.params)) as folder:
                    outcome = _attempt(
                        trial, training, work, folder, make_job(short.changed(trial.params))
                    )
                if isinstance(outcome, Exception):
                    raise outcome
                return outcome

            trials = shared.run(objective)
            values = _conclude(trials, title, work)
        fingerprint = saved_fingerprint(training.inputs[0])
        content = {"values": values, "fingerprint": fingerprint, "params": params}
        write_json(stage.outputs.winner(name), "winner", content)


def _attempt(
    trial: Trial, training: TrainingStage, work: Work, folder: Path, job: Job
) -> float | Exception:
    """The trial's score, or why it has none. After an interruption it carries on from `folder`."""
    number = first_number(trial)
    title = f"{training.stage.title} trial {number}"
    with work.run.child(title, folder / "run-id", trial=str(number)) as run:

        def on_point(point: Point) -> None:
            run.log_metrics(point)
            if SCORE in point and 0 < point["step"] < job.steps:
                trial.report(point[SCORE], int(point["step"]))
                if trial.should_prune():
                    raise TrialPruned

        run.log_params(trial.params)
        try:
            best = train(job, Session(title, training.seed, folder, on_point)).best[SCORE]
        except (TrialPruned, DivergedError) as reason:
            run.tag("pruned" if isinstance(reason, TrialPruned) else "diverged", "true")
            return reason
        run.log_metrics({f"best_{SCORE}": best})
        return best


def _conclude(trials: list[FrozenTrial], title: str, work: Work) -> dict[str, Any]:
    best = winner(trials)
    log.info("%s: trial %d wins, with %s", title, first_number(best), best.params)
    work.run.tag("study", title)
    work.run.log_params({"winner": best.params})
    work.run.log_metrics({f"best_{SCORE}": best.values[0]})
    work.seconds = sum(trial.duration.total_seconds() for trial in trials if trial.duration)
    work.details |= {
        "study": title,
        "winner": first_number(best),
        "importances": importances(trials),
        "trials": [
            {
                "number": first_number(trial),
                "state": "diverged"
                if trial.user_attrs.get("diverged")
                else trial.state.name.lower(),
                "score": trial.value,
                "values": trial.params,
            }
            for trial in trials
        ],
    }
    return best.params
