"""Studies rebuilt from the records in results/, for a clone that has not run them itself."""

from pathlib import Path

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import StudyDirection
from optuna.trial import TrialState

from shotlab.core.hashing import digest
from shotlab.pipeline.tracking.views import Record, or_skipped, read_record
from shotlab.pipeline.tuning.stores import Store
from shotlab.report.studies import minimises, space

# A record lacks the scores that pruning compares, so no stage may continue a rebuilt study.
SUFFIX = " (from results)"


def add_recorded_studies(store: Store, results: Path) -> None:
    """Add to `store` each study that a record under `results` has, unless it was run there."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with store.lock(SUFFIX):
        held = {one.study_name: one.user_attrs for one in store.storage.get_all_studies()}
        for path in sorted(results.rglob("*.json")):
            with or_skipped(path):
                record = read_record(path)
                if not (record and record.get("trials")) or record["study"] in held:
                    continue
                name, content = record["study"] + SUFFIX, digest(record["trials"])
                if held.get(name, {}).get("content") != content:
                    if name in held:
                        optuna.delete_study(study_name=name, storage=store.storage)
                    held[name] = {"content": content}
                    _rebuilt(store, name, record).set_user_attr("content", content)


def _rebuilt(store: Store, name: str, record: Record) -> optuna.Study:
    ranges = {
        key: _distribution(values, [trial["values"][key] for trial in record["trials"]])
        for key, values in space(record).items()
    }
    direction = StudyDirection.MINIMIZE if minimises(record) else StudyDirection.MAXIMIZE
    study = optuna.create_study(storage=store.storage, study_name=name, direction=direction)
    study.add_trials(
        optuna.trial.create_trial(
            state=TrialState.COMPLETE if trial["state"] == "complete" else TrialState.PRUNED,
            value=trial["score"],
            params=trial["values"],
            distributions=ranges,
            user_attrs={"diverged": True} if trial["state"] == "diverged" else {},
        )
        for trial in record["trials"]
    )
    return study


def _distribution(values: Record, tried: list[object]) -> BaseDistribution:
    if values["choices"]:
        return CategoricalDistribution(values["choices"])
    kind = IntDistribution if all(isinstance(one, int) for one in tried) else FloatDistribution
    return kind(values["low"], values["high"], log=values["log"])
