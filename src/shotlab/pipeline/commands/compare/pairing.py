"""The sides' scores on the seeds and the episodes that they have in common."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.commands.compare.sides import Scored, Side
from shotlab.report.results import Setting, having, lost_layers, paired, pruned_away, series_of
from shotlab.report.statistics import Estimate, estimate
from shotlab.report.table import in_percent


class Entry(NamedTuple):
    """`gain` is its score minus the baseline's."""

    side: Side
    method: str
    mean: Estimate
    gain: Estimate
    caveats: list[str]


class Group(NamedTuple):
    """The entries that share a baseline, which is the last of them.

    `unchanged` has the seeds that were left out, since their scores are the same on two sides.
    """

    setting: Setting
    entries: list[Entry]
    unchanged: list[int]

    @property
    def baseline(self) -> Entry:
        return self.entries[-1]

    def is_best(self, entry: Entry) -> bool:
        sign = 1 if in_percent(self.setting.metric) else -1
        return len(self.entries) > 1 and all(
            sign * entry.mean.mean >= sign * other.mean.mean
            for other in self.entries
            if not other.mean.diverged
        )


def groups_of(sides: list[Side], split: str) -> list[Group]:
    """A side with no method takes the baseline's, and a baseline with none takes each side's."""
    *others, last = sides
    # In the first side's order.
    keys = dict.fromkeys(
        (dataset, last.method or method)
        for side in others or sides
        for dataset, method in side.stored
        if method == (side.method or last.method or method)
    )
    groups: list[Group] = []
    for dataset, base in filter(last.stored.__contains__, keys):
        members = [
            (side, side.stored[key])
            for side in sides
            if (key := (dataset, side.method or base)) in side.stored
            if last.method or key[1] == base
        ]
        groups += _groups(members, split, least=min(len(sides), 2))
    present = {entry.side for group in groups for entry in group.entries}
    if absent := next((side for side in sides if side not in present), None):
        raise ShotlabError(_why_unpaired(absent, last, split))
    return groups


@np.errstate(invalid="ignore")  # Both sides may have diverged.
def _gain(own: np.ndarray, baseline: np.ndarray) -> Estimate:
    return estimate(own - baseline)


def _groups(members: list[tuple[Side, Scored]], split: str, least: int) -> Iterator[Group]:
    settings = dict.fromkeys(
        Setting(scores.dataset, series.way, series.shot, series.metric)
        for _, scored in members
        for scores in scored.seeds
        for series in scores.series
        if series.split == split and series.metric != "loss"
    )
    for setting in settings:
        present = [member for member in members if series_of(member[1].seeds, setting, split)]
        if len(present) < least or present[-1] is not members[-1]:
            continue
        seeds = _matched([having(scored.seeds, setting, split) for _, scored in present])
        names = f"{' and '.join(own[0].method for own in seeds)} on {setting.dataset}"
        values = paired([series_of(own, setting, split) for own in seeds], names)
        same = _unchanged(seeds, values)
        if same.all():
            raise ShotlabError(
                f"Each seed of {seeds[-1][0].method} is unchanged on one of the sides.\n"
                "Compare them two at a time, or retrain the same seeds on all."
            )
        values = [value[~same] for value in values]
        entries = [
            Entry(
                side,
                own[0].method,
                estimate(value),
                _gain(value, values[-1]),
                _caveats(own, setting),
            )
            for (side, _), own, value in zip(present, seeds, values, strict=True)
        ]
        yield Group(setting, entries, [one.seed for one in compress(seeds[-1], same)])


def _unchanged(each: list[list[Scores]], values: list[np.ndarray]) -> np.ndarray:
    """Which seeds a side has from the baseline's own method as they were, while others changed.

    They were not trained again, and would pull the difference towards zero.
    """
    found = np.zeros(len(values[-1]), bool)
    for seeds, own in zip(each, values, strict=True):
        same = (own == values[-1]).all(1)
        if seeds[0].method == each[-1][0].method and not same.all():
            found |= same
    return found


def _caveats(seeds: list[Scores], setting: Setting) -> list[str]:
    notes = ["transductive" * seeds[0].transductive, pruned_away(lost_layers(seeds, setting))]
    return [*filter(None, notes)]


def _matched(each: list[list[Scores]]) -> list[list[Scores]]:
    """The seeds that all have. Where they share none, seeds are matched in order."""
    if shared := set.intersection(*({one.seed for one in seeds} for seeds in each)):
        each = [[one for one in seeds if one.seed in shared] for seeds in each]
    return [sorted(seeds, key=lambda one: one.seed)[: min(map(len, each))] for seeds in each]


def _why_unpaired(side: Side, last: Side, split: str) -> str:
    for one in (side, last):
        own = [scored for (_, name), scored in one.stored.items() if one.method in (None, name)]
        splits = {series.split for scored in own for series in scored.seeds[0].series}
        if split not in splits:
            return (
                f"{one.name} has scores on {' and '.join(sorted(splits))} episodes only.\n"
                "`compare` reads test episodes with --test, and validation episodes without."
            )
    return (
        f"{side.name} and {last.name} have no data set, method, way and shot in common, so nothing "
        "can be paired.\nFiles are one method's if they were saved with one `name`."
    )
