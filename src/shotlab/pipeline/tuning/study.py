"""A study that can be killed, extended, and shared by several processes."""

import copy
import functools
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, Trial, TrialState

from shotlab.core.hashing import derive_seed
from shotlab.core.space import Range, StudyParams
from shotlab.errors import DivergedError, ShotlabError
from shotlab.pipeline.tuning.stores import Store

log = logging.getLogger(__name__)

WAIT_SECONDS = 1
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)

Objective = Callable[[Trial], float]


class SharedStudy:
    """A study in `store`. Its first trial has the values in `written`.

    A process holds a lock for as long as it runs a trial. The lock goes when the process dies,
    which is how the others tell a dead trial from a slow one.
    """

    def __init__(
        self, store: Store, name: str, params: StudyParams, written: Mapping[str, Any]
    ) -> None:
        self.store, self.name, self.params = store, name, params
        self.first = {name: written[name] for name in params.space}
        self.space = {
            name: _distribution(values, written[name]) for name, values in params.space.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with store.lock(name):
            self.study = optuna.create_study(
                storage=store.storage,
                study_name=name,
                direction="maximize",
                pruner=_pruner(params),
                load_if_exists=True,
            )

    def run(self, objective: Objective) -> list[FrozenTrial]:
        """Work until the study has its trials. Returns that many, even if it has more."""
        while len(ended := self._trials(*ENDED)) < self.params.trials:
            with ExitStack() as held:
                with self.store.lock(self.name):
                    self._retry_the_dead()
                    if trial := self._ask():
                        held.enter_context(self.store.lock(f"{self.name} {trial.number}"))
                if trial is None:
                    time.sleep(WAIT_SECONDS)
                    continue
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
        trial = self.study.ask(self.space)
        trial.set_user_attr("first_number", self._first_number(trial))
        return trial

    def _first_number(self, trial: Trial | FrozenTrial) -> int:
        """The number that the trial would have if no trial had been interrupted."""
        if "first_number" in trial.user_attrs:
            return first_number(trial)
        earlier = self.study.get_trials(deepcopy=False)[: trial.number]
        return sum(one.state != TrialState.FAIL for one in earlier)

    def _retry_the_dead(self) -> None:
        for trial in self._trials(TrialState.RUNNING):
            with self.store.lock(f"{self.name} {trial.number}", wait=False) as free:
                # It may have ended properly between the listing and the lock.
                if free and self.study.trials[trial.number].state == TrialState.RUNNING:
                    log.info("Trial %d was interrupted, and is queued again.", trial.number)
                    values = trial.system_attrs.get("fixed_params", {}) | trial.params
                    again = {"first_number": self._first_number(trial)}
                    # A kill between these two steps must not queue it twice.
                    if again not in [one.user_attrs for one in self._trials(TrialState.WAITING)]:
                        self.study.enqueue_trial(values, again)
                    self.study.tell(trial.number, state=TrialState.FAIL)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)


def first_number(trial: Trial | FrozenTrial) -> int:
    """The trial's number as users see it: a retry has that of the trial that it repeats."""
    return trial.user_attrs.get("first_number", trial.number)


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


class _Halving(optuna.pruners.SuccessiveHalvingPruner):
    """Successive halving in which an interrupted trial does not compete with its own retry."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        view: Any = copy.copy(study)
        states = (*ENDED, TrialState.RUNNING)
        view.get_trials = functools.partial(study.get_trials, states=states)
        return super().prune(view, trial)


def _pruner(params: StudyParams) -> optuna.pruners.BasePruner:
    if params.pruner == "halving" and params.validate_every:
        return _Halving(params.validate_every, reduction_factor=2)
    return optuna.pruners.MedianPruner(n_startup_trials=params.startup_trials)


def _distribution(values: Range, written: object) -> BaseDistribution:
    if values.choices:
        return CategoricalDistribution(values.choices)
    low, high = map(float, values.extremes)
    if isinstance(written, int) and all(isinstance(end, int) for end in values.extremes):
        return IntDistribution(int(low), int(high), log=values.log)
    return FloatDistribution(low, high, log=values.log)
