"""Every method of a data set in one ranking, with its cost and its published figure."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from shotlab.evaluation.method import Published
from shotlab.report.metadapt.published import of_method
from shotlab.report.results import Results, Setting
from shotlab.report.table import Code, Row, Table, interval
from shotlab.report.tables import episode_count

CATALOGUE = ("heads", "trained")


class Board(NamedTuple):
    dataset: str
    inductive: Table
    transductive: Table


def boards(results: Results) -> Iterator[Board]:
    """For each data set with a method of the catalogue, or with scores from `also_score`."""
    for dataset in results.lab.datasets:
        methods = _by_test_accuracy(results, dataset)
        varied = results.varied(dataset).values()
        if any(
            results.paper((dataset, method)) in CATALOGUE
            or any(results.series(one, method, "test") for one in varied)
            for method in methods
        ):
            rows: dict[bool, list[Row]] = {False: [], True: []}
            for method in methods:
                row = _row(results, dataset, method)
                rows[results.scores[dataset, method][0].transductive].append(row)
            yield Board(dataset, _filled_columns(rows[False]), _filled_columns(rows[True]))


def _by_test_accuracy(results: Results, dataset: str) -> list[str]:
    def score(method: str) -> float:
        means = [results.mean(setting, method) for setting in results.settings(dataset)]
        return fmean(value.mean if value else 0 for value in means)

    methods = (one for one in results.usual(dataset) if not results.methods[dataset, one].control)
    return sorted(methods, key=score, reverse=True)


def _row(results: Results, dataset: str, method: str) -> Row:
    seeds, usual = results.scores[dataset, method], results.settings(dataset)
    stages = [stage.label for some in results.trainings(dataset, method) for stage in some]
    published = results.methods[dataset, method].published.get(dataset)
    row: Row = {"Method": Code(method), "Model": Code(stages[-1]) if stages else None}
    for title, setting in (
        {f"{one.shot}-shot": one for one in usual} | results.varied(dataset)
    ).items():
        row[title] = (mean := results.mean(setting, method)) and interval(mean)
    milliseconds = episode_milliseconds(results, dataset, method)
    return row | {
        "Seeds": len(seeds),
        "Episodes": f"{episode_count(seeds[0]):,}",
        "Parameters": f"{seeds[0].parameters:,}",
        "Training (min)": f"{results.training_minutes(dataset, method):.1f}",
        "Episode (ms)": milliseconds and f"{milliseconds:.{2 if milliseconds < 1 else 1}f}",
        "Published": _published(published or of_method(dataset, method), usual),
    }


def _filled_columns(rows: list[Row]) -> Table:
    filled = {name for row in rows for name, cell in row.items() if cell}
    return Table({name: cell for name, cell in row.items() if name in filled} for row in rows)


def _published(published: Published | None, settings: list[Setting]) -> str:
    figures = [published and published.accuracy.get(one[1:3]) for one in settings]
    shown = " / ".join(f"{figure:g}" if figure else "–" for figure in figures)
    return f"{shown} ({published.source})" if published and any(figures) else ""


def episode_milliseconds(results: Results, dataset: str, method: str) -> float | None:
    """The median time of one test episode, or None if it was not recorded."""
    noted = [
        record.get("episode_ms_by_method", {}).get(method)
        for stage, record in results.records.items()
        if stage.dataset == dataset
    ]
    return fmean(found) if (found := [*filter(None, noted)]) else None
