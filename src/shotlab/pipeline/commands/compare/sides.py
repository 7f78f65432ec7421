"""What each argument of `shotlab compare` stands for."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shotlab.core.config import Changes
from shotlab.core.lab import PARAMS, Lab
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.checks import check_sections
from shotlab.pipeline.commands import history
from shotlab.pipeline.plan import stages_of
from shotlab.pipeline.profiles import find_profile
from shotlab.report.results import Key, Results

log = logging.getLogger(__name__)

WORKSPACE = "workspace"
METHOD_AT = re.compile(r"([a-z][a-z0-9_.-]*)@(?!\{)(.+)")


class Scored(NamedTuple):
    """One method on one data set. `params` are the method's own."""

    seeds: list[Scores]
    params: Changes


@dataclass(frozen=True, eq=False)
class Side:
    """With no `method`, it stands for whichever the other sides have.

    `lacking` explains each method that is listed, and has scores for only some of its seeds.
    """

    name: str
    stored: dict[Key, Scored]
    method: str | None = None
    params: Changes = field(default_factory=dict)
    lacking: dict[Key, str] = field(default_factory=dict)


def sides_of(names: list[str], profile: str | None) -> list[Side]:
    here = cache(lambda: _workspace(profile))  # Saved scores need no project.
    sides = [_saved(name) if _is_saved(name) else _side(name, here(), profile) for name in names]
    wanted = {side.method for side in sides} - {None}
    lacking = dict.fromkeys(
        why
        for side in sides
        for (_, method), why in side.lacking.items()
        if method == side.method or (not side.method and (method in wanted or not wanted))
    )
    warnings = [*lacking]
    warnings += ["Run `dvc repro`, or list only the seeds that have run."] * bool(lacking)
    warnings += _unequal_seeds([side for side in sides if _is_saved(side.name)])
    for warning in dict.fromkeys(filter(None, warnings)):
        log.warning("%s", warning)
    return sides


def _unequal_seeds(saved: list[Side]) -> Iterator[str]:
    """Files have no list of seeds to be held to, but each other's."""
    seeds = {
        side.name: {one.seed for scored in side.stored.values() for one in scored.seeds}
        for side in saved
    }
    every = set[int]().union(*seeds.values())
    for name, own in seeds.items():
        if len(own) < max(map(len, seeds.values())):
            absent = " or ".join(map(str, sorted(every - own)))
            yield f"{name} has no scores for seed {absent}. Only shared seeds are compared."


def _is_saved(name: str) -> bool:
    return name.endswith(".json") or ("/" in name and Path(name).is_dir())


def _saved(name: str) -> Side:
    """A file, or a folder of them. Those of one method and seed join their series."""
    path = Path(name)
    if not (files := sorted(path.glob("*.json")) if path.is_dir() else [path] * path.exists()):
        raise ShotlabError(f"There are no saved scores at {name}. Check the path.")
    found: dict[Key, dict[int, Scores]] = {}
    for file in files:
        scores = Scores.load(file)
        seeds = found.setdefault((scores.dataset, scores.method), {})
        series = [*(seeds[scores.seed].series if scores.seed in seeds else []), *scores.series]
        if len({(one.split, one.way, one.shot, one.metric) for one in series}) < len(series):
            raise ShotlabError(
                f"{file} repeats a task of {scores.method} at seed {scores.seed}.\n"
                "Save each training with a `seed` of its own, or take the file out."
            )
        seeds[scores.seed] = replace(scores, series=series)
    methods = {method for _, method in found}
    stored = {key: Scored([*seeds.values()], {}) for key, seeds in found.items()}
    return Side(name, stored, methods.pop() if len(methods) == 1 else None)


def _side(name: str, here: Side, profile: str | None) -> Side:
    method, revision = None, name
    if at := METHOD_AT.fullmatch(name):
        method, revision = at.groups()
    elif any(name == known for _, known in here.stored):
        if commit := history.commit_of(name):
            raise ShotlabError(
                f'"{name}" is a method and a revision. Give {name}@{WORKSPACE} or {commit[:8]}.'
            )
        method, revision = name, WORKSPACE

    if revision == WORKSPACE:
        side = here
    elif commit := history.commit_of(revision):
        side = _revision(commit, revision, profile)
    else:
        raise ShotlabError(
            f'"{revision}" is no scored method, experiment or commit.\n{_has(here.stored)}'
        )
    if not any(method in (None, known) for _, known in side.stored):
        raise ShotlabError(f"There are no scores for {name}.\n{_has(side.stored, revision)}")
    return replace(side, name=name, method=method)


def _stored(lab: Lab, where: str = "the workspace") -> Side:
    if not (stages := stages_of(lab)):
        return Side(where, {})
    results, stored, lacking = Results(stages), {}, {}
    for key, seeds in results.scores.items():
        stored[key] = Scored(seeds, results.methods[key].params)
        if absent := [str(one.seed) for one in results.scorings[key] if not one.file.exists()]:
            lacking[key] = (
                f"In {where}, {key[1]} on {key[0]} has no scores for "
                f"seed {' or '.join(absent)}, which {lab.path} lists."
            )
    return Side(where, stored, None, lab.values, lacking)


def _workspace(profile: str | None) -> Side:
    check_sections(lab := _lab(profile))
    return _stored(lab)


def _revision(commit: str, name: str, profile: str | None) -> Side:
    """A commit's parameters and scores. Its methods are found in the workspace's code."""
    with tempfile.TemporaryDirectory() as scratch:
        history.restore(commit, root := Path(scratch).resolve())
        with contextlib.chdir(root):
            lab = _lab(profile)
        return _stored(lab.model_copy(update={"root": root}), name)


def _lab(profile: str | None) -> Lab:
    return Lab.read(find_profile(profile) if profile else PARAMS)


def _has(stored: dict[Key, Scored], where: str = "The workspace") -> str:
    if methods := dict.fromkeys(method for _, method in stored):
        return f"{where} has {', '.join(methods)}."
    return f"{where} has no scores. Run `dvc repro`, or name another profile with --profile."
