"""What each argument of `shotlab compare` stands for."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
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


class Lack(NamedTuple):
    """A seed whose scores are stale for some `reason`, or else missing."""

    where: str
    dataset: str
    method: str
    seed: int
    reason: str


@dataclass(frozen=True, eq=False)
class Side:
    """With no `method`, it stands for whichever the other sides have.

    `lacking` explains each seed of a listed method that has no scores, or only stale ones.
    """

    name: str
    stored: dict[Key, Scored]
    method: str | None = None
    params: Changes = field(default_factory=dict)
    lacking: Sequence[Lack] = ()

    @property
    def methods(self) -> set[str]:
        """The methods that it has scores of, current or not."""
        return {method for _, method in self.stored} | {one.method for one in self.lacking}


def sides_of(names: list[str], profile: str | None, seed: int | None = None) -> list[Side]:
    here = cache(lambda: _workspace(profile))  # Saved scores need no project.
    sides = [_saved(name) if _is_saved(name) else _side(name, here(), profile) for name in names]
    wanted = {side.method for side in sides} - {None}
    for number, side in enumerate(sides):
        methods = {side.method} if side.method else wanted
        lacking = [one for one in side.lacking if one.method in methods or not methods]
        sides[number] = _with_seed(replace(side, lacking=lacking), seed)
    warnings = [*_sentences([one for side in sides for one in side.lacking])]
    warnings += ["Run `dvc repro`, or list only the seeds that have run."] * bool(warnings)
    warnings += _unequal_seeds([side for side in sides if _is_saved(side.name)])
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    return sides


def _with_seed(side: Side, seed: int | None) -> Side:
    """The side with only that seed, if one is given. A side with nothing to compare is refused."""
    if seed is not None:
        stored = {
            key: scored._replace(seeds=seeds)
            for key, scored in side.stored.items()
            if (seeds := [one for one in scored.seeds if one.seed == seed])
        }
        side = replace(side, stored=stored, lacking=[x for x in side.lacking if x.seed == seed])
    stale = [one for one in side.lacking if one.reason]
    present = {method for _, method in side.stored}
    if side.method in present or (present and not side.method):
        return side
    if stale:
        raise ShotlabError(
            "\n".join([*_sentences(stale), "Run `dvc repro`, or put the values back."])
        )
    raise ShotlabError(f"{side.name} has no scores for seed {seed}. Give another --seed.")


def _sentences(lacking: list[Lack]) -> Iterator[str]:
    """One for each cause, with the methods and the seeds that it concerns."""
    causes: dict[tuple[str, str, str], dict[str, set[int]]] = {}
    for one in lacking:
        methods = causes.setdefault((one.where, one.dataset, one.reason), {})
        methods.setdefault(one.method, set()).add(one.seed)
    for (where, dataset, reason), methods in causes.items():
        for seeds in dict.fromkeys(map(frozenset, methods.values())):
            names = [name for name, own in methods.items() if own == seeds]
            subject = f"{', '.join(names)} on {dataset} {'has' if len(names) == 1 else 'have'}"
            listed = " or ".join(map(str, sorted(seeds)))
            end = (
                f"current scores for seed {listed}: {reason}"
                if reason
                else f"scores for seed {listed}"
            )
            yield f"In {where}, {subject} no {end}."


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
    elif name in here.methods:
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
    if not any(method in (None, known) for known in side.methods):
        raise ShotlabError(f"There are no scores for {name}.\n{_has(side.stored, revision)}")
    return replace(side, name=name, method=method)


def _stored(lab: Lab, where: str = "the workspace") -> Side:
    if not (stages := stages_of(lab)):
        return Side(where, {})
    # A revision's plug-ins are not those in the workspace, so their files cannot be checked.
    results = Results(stages, own_files=lab.root == Path())
    stored = {key: Scored(one, results.methods[key].params) for key, one in results.scores.items()}
    lacking = [
        Lack(where, one.place, key[1], one.seed, results.stale.get(one, ""))
        for key, scorings in results.scorings.items()
        for one in scorings
        if one in results.stale or (key in stored and not one.file.exists())
    ]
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
