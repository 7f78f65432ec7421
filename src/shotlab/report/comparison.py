"""`shotlab compare`: the paired difference between two methods, experiments or commits."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.markup import as_text
from shotlab.pipeline import history
from shotlab.pipeline.params_file import parse_project
from shotlab.pipeline.profiles import PARAMS, find_profile
from shotlab.report.book import Setting, paired, series_of
from shotlab.report.bsmall.results import BY_LAYER, SparseResults, pruned_away
from shotlab.report.cells import digits, interval
from shotlab.report.latex import latex
from shotlab.report.results import Results

log = logging.getLogger(__name__)

WORKSPACE = "workspace"
METHOD_AT = re.compile(r"([a-z][a-z0-9_.-]*)@(?!\{)(.+)")

# By data set and method, with one entry a seed.
Stored = dict[tuple[str, str], list[Scores]]


class Side(NamedTuple):
    """With no `method`, it stands for whichever the other side has."""

    method: str | None
    stored: Stored
    warning: str


class Difference(NamedTuple):
    setting: Setting
    methods: tuple[str, str]
    means: tuple[float, float]
    estimate: Estimate
    note: str


def compare(first: str, second: str, split: str, profile: str | None) -> list[Difference]:
    here = _stored(profile)
    a, b = (_side(name, here, profile) for name in (first, second))
    for warning in dict.fromkeys(filter(None, [a.warning, b.warning])):
        log.warning("%s", warning)
    found: list[Difference] = []
    for dataset, method in a.stored:
        other = b.method or method
        if method == (a.method or other) and (dataset, other) in b.stored:
            found += _differences(a.stored[dataset, method], b.stored[dataset, other], split)
    if not found:
        raise ShotlabError(
            f"{first} and {second} have no data set, method, way and shot in common, so nothing "
            "can be paired."
        )
    return found


def formatted(found: list[Difference], names: tuple[str, str], split: str, form: str) -> str:
    if form == "csv":
        frame = pd.DataFrame(_plain_row(one, split) for one in found).astype({"way": "Int64"})
        return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n").rstrip()
    noted = any(one.note for one in found)
    rows = [_row(one) | ({"Note": one.note} if noted else {}) for one in found]
    classes = "validation" if split == "val" else split
    note = f"A is {names[0]} and B is {names[1]}, on {classes} episodes, with 95% intervals."
    if min(one.estimate.seeds for one in found) == 1:
        note += " With one seed, an interval leaves out the spread between trainings."
    if any(one.setting.metric != "accuracy" for one in found):
        note += " For an error, lower is better."
    if form == "latex":
        return f"% {note}\n{latex(list(rows[0]), [list(row.values()) for row in rows])}".rstrip()
    style = "pipe" if form == "markdown" else "simple"
    table = pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True, tablefmt=style)
    return f"{table}\n\n{as_text(note) if form == 'markdown' else note}"


def _side(name: str, here: Side, profile: str | None) -> Side:
    if at := METHOD_AT.fullmatch(name):
        method, revision = at.groups()
    elif any(name == method for _, method in here.stored):
        if commit := history.commit_of(name):
            raise ShotlabError(
                f'"{name}" is a method and a revision. Give {name}@{WORKSPACE} or {commit[:8]}.'
            )
        method, revision = name, WORKSPACE
    else:
        method, revision = None, name

    if revision == WORKSPACE:
        side = here
    elif commit := history.commit_of(revision):
        with tempfile.TemporaryDirectory() as scratch:
            history.restore(commit, Path(scratch).resolve())
            with contextlib.chdir(scratch):
                side = _stored(profile, revision)
    else:
        raise ShotlabError(
            f'"{revision}" is no scored method, experiment or commit.\n{_has(here.stored)}'
        )
    if not any(method in (None, known) for _, known in side.stored):
        raise ShotlabError(f"There are no scores for {name}.\n{_has(side.stored, revision)}")
    return side._replace(method=method)


def _stored(profile: str | None, where: str = "the workspace") -> Side:
    params = find_profile(profile) if profile else PARAMS
    project = parse_project(params)
    dense, sparse = Results(project), SparseResults(project)
    stale = next(history.stale_stages(params, dense.sought | sparse.sought), "")
    warning = (
        stale and f"In {where}, {stale} is out of date. The scores may be older than {params}."
    )
    return Side(None, dense.scores | sparse.scores, warning)


def _has(stored: Stored, where: str = "The workspace") -> str:
    if methods := dict.fromkeys(method for _, method in stored):
        return f"{where} has {', '.join(methods)}."
    return f"{where} has no scores. Run `dvc repro`, or name another profile with --profile."


def _differences(first: list[Scores], second: list[Scores], split: str) -> Iterator[Difference]:
    """On the seeds that both have. Where they share none, seeds are matched in order."""
    if shared := {one.seed for one in first} & {one.seed for one in second}:
        first, second = ([s for s in side if s.seed in shared] for side in (first, second))
    count = min(len(first), len(second))
    sides = [sorted(side, key=lambda one: one.seed)[:count] for side in (first, second)]
    methods = first[0].method, second[0].method
    for series in first[0].series:
        setting = Setting(first[0].dataset, series.way, series.shot, series.metric)
        if series.split == split and series.metric != "loss":
            each = [series_of(side, setting, split) for side in sides]
            if all(each):
                a, b = paired(each, f"{' and '.join(methods)} on {setting.dataset}")
                note = "; ".join(
                    f"{name} {caveat}"
                    for name, side in zip("AB", sides, strict=True)
                    for caveat in _caveats(side, setting)
                )
                yield Difference(setting, methods, (a.mean(), b.mean()), estimate(a - b), note)


def _caveats(seeds: list[Scores], setting: Setting) -> Iterator[str]:
    if seeds[0].transductive:
        yield "transductive"
    for series in (series for scores in seeds for series in scores.series):
        # One model of sinusoids is scored at every K.
        ours = not setting.way or (series.way, series.shot) == setting[1:3]
        if ours and series.metric.startswith(BY_LAYER) and series.values == [100]:
            yield pruned_away([series.metric.removeprefix(BY_LAYER)])


def _row(one: Difference) -> dict[str, str]:
    places = digits(one.setting.metric)
    return {
        "Data set": one.setting.dataset,
        "Task": one.setting.task,
        "Method": " − ".join(dict.fromkeys(one.methods)),
        "Metric": one.setting.metric,
        "A": f"{one.means[0]:.{places}f}",
        "B": f"{one.means[1]:.{places}f}",
        "A − B": interval(one.estimate, "+", places),
        "Episodes": str(one.estimate.episodes),
        "Seeds": str(one.estimate.seeds),
    }


def _plain_row(one: Difference, split: str) -> dict[str, object]:
    return {
        **one.setting._asdict(),
        "way": one.setting.way or None,
        "split": split,
        **dict(zip(("method_a", "method_b"), one.methods, strict=True)),
        **dict(zip(("mean_a", "mean_b"), one.means, strict=True)),
        "difference": one.estimate.mean,
        "ci95": one.estimate.ci95,
        "episodes": one.estimate.episodes,
        "seeds": one.estimate.seeds,
        "note": one.note,
    }
