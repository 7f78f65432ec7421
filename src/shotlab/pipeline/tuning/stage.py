"""A stage that runs a study of short trainings, and writes the winner."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial

from shotlab.config import flattened
from shotlab.data.imageset import saved_fingerprint
from shotlab.hashing import digest, file_digest
from shotlab.pipeline.layout import shared_root
from shotlab.pipeline.stage import Work
from shotlab.pipeline.training import TrainingStage, describe
from shotlab.pipeline.tuning.params import StudyParams
from shotlab.pipeline.tuning.study import SharedStudy, importances, winner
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
    name = stage.script.stem
    short = written.changed({"steps": study.steps, "validate_every": study.validate_every})
    params = {name: study.model_dump(), "trial": short.model_dump()}
    with training.working(name, params, inputs) as work:
        values: dict[str, Any] = {}
        if study.trials:
            # All that decides a trial's score. The number of trials does not, so it can be raised.
            key = digest(
                [study.model_dump(exclude={"trials"}), short.model_dump(), training.params],
                [stage.code, describe(training.hardware)],
                [file_digest(path) for path in [*training.inputs, *inputs]],
            )
            title = f"{stage.project.profile}-{stage.dataset}-{name}-{key[:8]}"
            journal = shared_root() / "tracking" / "optuna.log"
            shared = SharedStudy(journal, title, study, flattened(short.model_dump()))
            trials = shared.run(lambda trial: _attempt(trial, training, work, short, make_job))
            values = _conclude(trials, title, work)
        fingerprint = saved_fingerprint(training.inputs[0])
        content = {"values": values, "fingerprint": fingerprint, "params": params}
        write_json(stage.layout.winner(name), "winner", content)


def _attempt(
    trial: Trial, training: TrainingStage, work: Work, short: P, make_job: Callable[[P], Job]
) -> float:
    title = f"{training.stage.title} trial {trial.number}"
    with work.run.child(title, trial=str(trial.number)) as run:

        def on_point(point: Point) -> None:
            run.log_metrics(point)
            if SCORE in point and 0 < point["step"] < short.steps:
                trial.report(point[SCORE], int(point["step"]))
                if trial.should_prune():
                    raise TrialPruned

        run.log_params(trial.params)
        job = make_job(short.changed(trial.params))
        try:
            best = train(job, Session(title, training.seed, on_point=on_point)).best[SCORE]
        except TrialPruned:
            run.tag("pruned", "true")
        else:
            run.log_metrics({f"best_{SCORE}": best})
            return best
    raise TrialPruned


def _conclude(trials: list[FrozenTrial], title: str, work: Work) -> dict[str, Any]:
    best = winner(trials)
    log.info("%s: trial %d wins, with %s", title, best.number, best.params)
    work.run.tag("study", title)
    work.run.log_params({"winner": best.params})
    work.run.log_metrics({f"best_{SCORE}": best.values[0]})
    work.seconds = sum(trial.duration.total_seconds() for trial in trials if trial.duration)
    work.details |= {
        "study": title,
        "winner": best.number,
        "importances": importances(trials),
        "trials": [
            {
                "number": trial.number,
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
