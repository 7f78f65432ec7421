"""A comparison as text: two sides as their difference, and any other number as a paper's table."""

from collections.abc import Iterator

import pandas as pd

from shotlab.markup import as_text
from shotlab.pipeline.commands.compare.pairing import Entry, Group
from shotlab.pipeline.commands.compare.sides import Side
from shotlab.report.results import named_seeds
from shotlab.report.table import Bold, Row, Table, digits, divergence, in_percent, interval


def formatted(groups: list[Group], sides: list[Side], split: str, form: str) -> str:
    if form == "csv":
        return _csv(groups, len(sides) == 2, split)
    classes = f"{'validation' if split == 'val' else split} episodes, with 95% intervals."
    if len(sides) == 2:
        table, note = (
            _differences(groups),
            f"A is {sides[0].name} and B is {sides[1].name}, on {classes}",
        )
    else:
        table, note = _ranking(groups, starred=form == "table"), f"On {classes} {_counts(groups)}"
    if len(sides) > 2:
        mark = "has a star" if form == "table" else "is in bold"
        note += f" A gain is the paired difference from {sides[-1].name}. The best mean {mark}."
    if min(group.baseline.mean.seeds for group in groups) == 1:
        note += " With one seed, an interval leaves out the spread between trainings."
    note += "".join(f" {sentence}" for sentence in _unchanged(groups))
    if not all(in_percent(group.setting.metric) for group in groups):
        note += " For an error, lower is better."
    if form == "latex":
        return f"% {note}\n{table.latex()}".rstrip()
    return f"{table}\n\n{as_text(note)}" if form == "markdown" else f"{table.plain()}\n\n{note}"


def _unchanged(groups: list[Group]) -> Iterator[str]:
    """For each set of seeds that was left out, a sentence that names its methods."""
    methods: dict[str, dict[str, None]] = {}
    for group in (group for group in groups if group.unchanged):
        methods.setdefault(named_seeds(group.unchanged), {})[group.baseline.method] = None
    for seeds, names in methods.items():
        yield f"Left out, as the scores are the same on both sides: {seeds} of {', '.join(names)}."


def _title(group: Group, groups: list[Group]) -> str:
    """Its task, with its data set and metric where those need saying."""
    setting, several = group.setting, len({one.setting.dataset for one in groups}) > 1
    metric = f" {setting.metric}".replace(" accuracy_", " ") * (setting.metric != "accuracy")
    return f"{setting.dataset} " * several + setting.task + metric


def _label(entry: Entry) -> str:
    name = entry.side.name
    return name.removesuffix(".json") if entry.side.method else f"{entry.method}@{name}"


def _ranking(groups: list[Group], *, starred: bool) -> Table:
    rows: dict[tuple[Side, str], Row] = {}
    notes: dict[tuple[Side, str], dict[str, None]] = {}
    header: Row = {"Method": None}
    for group in groups:
        column, places = _title(group, groups), digits(group.setting.metric)
        for entry in group.entries:
            row = rows.setdefault(key := (entry.side, entry.method), {"Method": _label(entry)})
            mean = interval(entry.mean, "", places)
            row[column] = (Bold(mean), " *" * starred) if group.is_best(entry) else mean
            if entry is not group.baseline:
                row[f"{column} gain"] = interval(entry.gain, "+", places)
            header |= dict.fromkeys(row)
            notes.setdefault(key, {}).update(dict.fromkeys(entry.caveats))
    noted = any(notes.values())
    return Table(
        header | row | ({"Note": "; ".join(notes[key])} if noted else {})
        for key, row in rows.items()
    )


def _counts(groups: list[Group]) -> str:
    def spanned(name: str) -> str:
        counts = sorted({getattr(group.baseline.mean, name) for group in groups})
        return " to ".join(f"{count:,}" for count in dict.fromkeys([counts[0], counts[-1]]))

    datasets = ", ".join(dict.fromkeys(group.setting.dataset for group in groups))
    return f"Data: {datasets}. Episodes: {spanned('episodes')}. Seeds: {spanned('seeds')}."


def _differences(groups: list[Group]) -> Table:
    noted, rows = any(entry.caveats for group in groups for entry in group.entries), []
    for setting, (a, b), _ in groups:
        places = digits(setting.metric)
        row = {
            "Data set": setting.dataset,
            "Task": setting.task,
            "Method": " − ".join(dict.fromkeys([a.method, b.method])),
            "Metric": setting.metric,
            "A": _mean(a, places),
            "B": _mean(b, places),
            "A − B": interval(a.gain, "+", places),
            "Episodes": str(a.gain.episodes),
            "Seeds": str(a.gain.seeds),
        }
        rows.append(row | ({"Note": _note(a, b)} if noted else {}))
    return Table(rows)


def _mean(entry: Entry, places: int) -> str:
    return divergence(entry.mean) or f"{entry.mean.mean:.{places}f}"


def _csv(groups: list[Group], two: bool, split: str) -> str:
    """Beyond two sides, the baseline has a row too, and three more columns tell the rows apart."""
    rows = []
    for group in groups:
        b = group.baseline
        for a in group.entries[: 1 if two else None]:
            row = {
                **group.setting._asdict(),
                "way": group.setting.way or None,
                "split": split,
                "method_a": a.method,
                "method_b": b.method,
                "mean_a": a.mean.mean,
                "mean_b": b.mean.mean,
                "difference": a.gain.mean,
                "ci95": a.gain.ci95,
                "episodes": a.gain.episodes,
                "seeds": a.gain.seeds,
                "note": "; ".join(filter(None, [_note(a, b), *_also_noted(group, a)])),
            }
            best = str(group.is_best(a)).lower()
            more = {"name_a": a.side.name, "ci95_a": a.mean.ci95, "best": best}
            rows.append(row if two else row | more)
    frame = pd.DataFrame(rows).astype({"way": "Int64"})
    return frame.to_csv(index=False, float_format="%.4f", lineterminator="\n").rstrip()


def _also_noted(group: Group, a: Entry) -> Iterator[str]:
    """What the other formats say in a cell, or below the table."""
    for side, entry in (("A", a), ("B", group.baseline)):
        if entry.mean.diverged:
            yield f"{side} {divergence(entry.mean)}"
    if group.unchanged:
        yield f"left out as unchanged: {named_seeds(group.unchanged)}"


def _note(a: Entry, b: Entry) -> str:
    return "; ".join([*(f"A {one}" for one in a.caveats), *(f"B {one}" for one in b.caveats)])
