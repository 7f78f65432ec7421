"""Which weights and parameters a score came from, and whether those are still the lab's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from shotlab.core.config import Changes
from shotlab.core.hashing import content_digest, file_digest
from shotlab.core.layout import Layout
from shotlab.core.space import from_choices
from shotlab.core.storage import record_at
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.params import EvaluateParams
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.settings import own_digest
from shotlab.training.recipe import Run


def weights_digest(run: Run) -> str:
    """The SHA-256 of its model's file, or a digest of its folder of models."""
    return content_digest([run.product]) if run.several else file_digest(run.product)


def origin_of(scoring: Scoring) -> Changes:
    """The parameters of a scoring, and every training behind it, the earliest first."""
    root = scoring.lab.root
    models = [
        {
            "record": run.record.relative_to(root).as_posix(),
            "file": run.product.relative_to(root).as_posix(),
            "sha256": weights_digest(run),
            "params": record_at(run.record).get("params", {}),
            "own_files": record_at(run.record).get("own_files", ""),
        }
        for run in scoring.lineage
    ]
    return {"params": scoring.recorded_params, "models": models, "place": scoring.place}


def why_stale(scoring: Scoring, stages: Sequence[Stage]) -> str:
    """Why its stored scores are not those of today's parameters and models, or nothing if they are.

    It reads only results/ and the lab's own code, so it works in a clone that has no weights.
    """
    return next(_reasons(scoring, stages), "") if scoring.file.exists() else ""


def why_run_stale(run: Run) -> str:
    """Why its record is not one of today's parameters, or nothing if it is."""
    return next(_of_training(run, record_at(run.record).get("params", {}), "it was trained"), "")


def _reasons(scoring: Scoring, stages: Sequence[Stage]) -> Iterator[str]:
    scores = Scores.load(scoring.file)
    lab, origin = scoring.lab, scores.origin
    for dataset in scoring.datasets:
        read = record_at(Layout(lab.profile, dataset, root=lab.root).record("download"))
        now = {"size": lab.data[dataset].size}
        yield from _changes(now, read.get("params", {}), "its images were read", f"data.{dataset}.")
        if dataset == scoring.dataset and read.get("fingerprint") not in (None, scores.fingerprint):
            yield f"{dataset} has been read again since, and its images differ"
    scored = {lab.root / model["record"]: model for model in origin.get("models", ())}
    for run in scoring.lineage:
        record = record_at(run.record)
        used = scored.get(run.record, record)
        for study in run.studies:
            yield from _of_study(study)
        yield from _of_training(run, used.get("params", {}), "its model was trained")
        if record.get("sha256", used.get("sha256")) != used.get("sha256"):
            yield f"{run.title} has been trained again since"
        for earlier in map(run.of, run.recipe.starts_from):
            weights = record.get("starts_from", {}).get(earlier.title)
            if weights and weights != record_at(earlier.record).get("sha256", weights):
                yield f"{earlier.title} has been trained again since {run.recipe.name} ran"
        code = next((own_digest(one) for one in stages if one.record == run.record), "")
        if code and code != (used.get("own_files") or code):
            yield "the plug-in's files have changed since its model was trained"
    protocol = record_at(scoring.layout.record("evaluate", scoring.seed)).get("params", {})
    used = origin.get("params") or {"evaluate": protocol.get("evaluate", {})}
    used = {**used, "method": _added(EvaluateParams) | used.get("method", {})}
    yield from _changes(to_jsonable_python(scoring.recorded_params), used, "it was scored")


def _of_training(run: Run, used: Mapping[str, Any], what: str) -> Iterator[str]:
    run, section = _with_recorded_winners(run), run.recipe.section
    if section in used:
        used = {**used, section: _added(type(run.params)) | used[section]}
    return _changes(run.recorded_params, used, what)


def _added(model: Any) -> Changes:
    """The parameters that a record may lack, at the defaults that they then had."""
    return {name: model.model_fields[name].default for name in getattr(model, "ADDED", ())}


def _of_study(run: Run) -> Iterator[str]:
    used, study = record_at(run.layout.record(run.study_name)).get("params", {}), run.study_params
    trial, ran = run.trying(study.length).params.model_dump(), "its study ran"
    own = study.model_dump(exclude={"reuse"})
    yield from _changes(own, used.get(run.study_name, {}), ran, f"{study.place}.")
    yield from _changes(trial, used.get("trial", {}), ran, f"{run.recipe.section}.")


def _with_recorded_winners(run: Run) -> Run:
    winners = {}
    for study in run.studies:
        record = record_at(study.layout.record(study.study_name))
        won = (
            one["values"] for one in record.get("trials", ()) if one["number"] == record["winner"]
        )
        winners[study.recipe.variant] = from_choices(next(won, {}))
    return replace(run, winners=winners)


def _changes(
    now: Mapping[str, Any], used: Mapping[str, Any], what: str, under: str = ""
) -> Iterator[str]:
    """How each parameter differs from the value used. One that a side lacks is passed over."""
    for name in (name for name in now if name in used):
        if isinstance(now[name], Mapping) and isinstance(used[name], Mapping):
            yield from _changes(now[name], used[name], what, f"{under}{name}.")
        elif now[name] != used[name]:
            yield f"{under}{name} is {now[name]}, and {what} with {used[name]}"
