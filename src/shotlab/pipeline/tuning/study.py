"""A study that can be killed, extended, and shared by several processes."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from shotlab.errors import DivergedError, ShotlabError
from shotlab.hashing import derive_seed, digest
from shotlab.pipeline.tuning.params import Range, StudyParams

log = logging.getLogger(__name__)

WAIT_SECONDS = 1
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)

Objective = Callable[[Trial], float]


class SharedStudy:
    """A study in the journal file `journal`. Its first trial has the values in `written`.

    A process holds a file lock for as long as it runs a trial. The system drops the lock when
    the process dies, which is how the others tell a dead trial from a slow one.
    """

    def __init__(
        self, journal: Path, name: str, params: StudyParams, written: Mapping[str, Any]
    ) -> None:
        self.params, self.locks = params, journal.parent / ".locks" / digest(name)
        self.first = {name: written[name] for name in params.space}
        self.space = {
            name: _distribution(values, written[name]) for name, values in params.space.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.locks.mkdir(parents=True, exist_ok=True)
        self.turn = FileLock(self.locks / "study")
        # Optuna's own lock is a link, which a killed process leaves behind.
        journal_lock: Any = FileLock(self.locks.parent / "journal")
        self.study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(journal), lock_obj=journal_lock)),
            study_name=name,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=params.startup_trials),
            load_if_exists=True,
        )

    def run(self, objective: Objective) -> list[FrozenTrial]:
        """Work until the study has its trials. Returns that many, even if it has more."""
        while len(ended := self._trials(*ENDED)) < self.params.trials:
            with self.turn:
                self._retry_the_dead()
                trial = self._ask()
                held = FileLock(self.locks / str(trial.number)).acquire() if trial else None
            if trial is None or held is None:
                time.sleep(WAIT_SECONDS)
                continue
            with held:
                try:
                    self.study.tell(trial, objective(trial))
                except (optuna.TrialPruned, DivergedError) as reason:
                    trial.set_user_attr("diverged", isinstance(reason, DivergedError))
                    self.study.tell(trial, state=TrialState.PRUNED)
        return ended[: self.params.trials]

    def _ask(self) -> Trial | None:
        """The next trial, or None if other processes are running all that are left."""
        count = len(self._trials(*ENDED, TrialState.RUNNING))
        if count >= self.params.trials:
            return None
        if not self.study.trials:
            self.study.enqueue_trial(self.first)
        # With one seed for all, a restarted sampler would propose its first values again.
        self.study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=self.params.startup_trials, seed=derive_seed("trial", count) % 2**32
        )
        return self.study.ask(self.space)

    def _retry_the_dead(self) -> None:
        for trial in self._trials(TrialState.RUNNING):
            try:
                FileLock(self.locks / str(trial.number)).acquire(blocking=False).lock.release()
            except Timeout:
                continue
            # It may have ended properly between the listing and the lock.
            if self.study.trials[trial.number].state == TrialState.RUNNING:
                log.info("Trial %d was interrupted, and is queued again.", trial.number)
                values = trial.system_attrs.get("fixed_params", {}) | trial.params
                self.study.enqueue_trial(values, skip_if_exists=False)
                self.study.tell(trial.number, state=TrialState.FAIL)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)


def winner(trials: list[FrozenTrial]) -> FrozenTrial:
    """The best trial that ran to its end, and of equals the earliest."""
    if complete := [trial for trial in trials if trial.state == TrialState.COMPLETE]:
        return max(complete, key=lambda trial: trial.values[0])
    raise ShotlabError(
        f"All {len(trials)} trials of the study diverged.\n"
        "Lower the rates, and the ranges of the study's space, in params.yaml."
    )


def importances(trials: list[FrozenTrial]) -> dict[str, float]:
    """Each parameter's share of the variance of the complete trials' scores, by fANOVA."""
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if len({trial.value for trial in complete}) < 2:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(complete)
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _distribution(values: Range, written: object) -> BaseDistribution:
    if values.choices:
        return CategoricalDistribution(values.choices)
    low, high = map(float, values.extremes)
    if isinstance(written, int):
        return IntDistribution(int(low), int(high), log=values.log)
    return FloatDistribution(low, high, log=values.log)
