"""Every method of a data set in one ranking, with its cost and its published figure."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from shotlab.core.recipe import Recipe
from shotlab.methods.paper import Published
from shotlab.methods.plan import Plan, walk
from shotlab.report.results import Results
from shotlab.report.table import Code, Row, Table, interval
from shotlab.report.tables import episode_count


class Board(NamedTuple):
    dataset: str
    inductive: Table
    transductive: Table


def boards(plan: Plan) -> Iterator[Board]:
    """For each data set with a method of the catalogue, or with scores from `also_score`."""
    results = plan.results_of()
    published = {key: one for paper in plan.papers for key, one in paper.published.items()}
    catalogue = results.of([s for p in plan.papers if p.catalogue for s in plan.by_paper[p.name]])
    for dataset in results.datasets:
        methods = _by_test_accuracy(results, dataset)
        varied = results.varied(dataset).values()
        if any(
            (dataset, method) in catalogue.scores
            or any(results.series(one, method, "test") for one in varied)
            for method in methods
        ):
            rows: dict[bool, list[Row]] = {False: [], True: []}
            for method in methods:
                row = _row(results, dataset, method, published.get((dataset, method)))
                rows[results.scores[dataset, method][0].transductive].append(row)
            yield Board(dataset, _filled_columns(rows[False]), _filled_columns(rows[True]))


def _by_test_accuracy(results: Results, dataset: str) -> list[str]:
    def score(method: str) -> float:
        means = [results.mean(setting, method) for setting in results.settings(dataset)]
        return fmean(value.mean if value else 0 for value in means)

    keys = (key for key in results.scores if key[0] == dataset and not results.methods[key].control)
    return sorted((method for _, method in keys), key=score, reverse=True)


def _row(results: Results, dataset: str, method: str, published: Published | None) -> Row:
    seeds, usual = results.scores[dataset, method], results.settings(dataset)
    stages = [recipe.label for recipe in results.methods[dataset, method].recipes]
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
        "Training (min)": f"{training_minutes(results, dataset, method):.1f}",
        "Episode (ms)": milliseconds and f"{milliseconds:.{2 if milliseconds < 1 else 1}f}",
        "Published": published and published.on([(one.way, one.shot) for one in usual]),
    }


def _filled_columns(rows: list[Row]) -> Table:
    filled = {name for row in rows for name, cell in row.items() if cell}
    return Table({name: cell for name, cell in row.items() if name in filled} for row in rows)


def training_minutes(results: Results, dataset: str, method: str) -> float:
    """For one seed: its own stages and those that they start from, without the studies."""
    steps = walk(results.methods[dataset, method].recipes, lambda s: s.uses(), lambda s: s.address)
    cells = {(step.stage, step.dataset, step.name) for step in steps if isinstance(step, Recipe)}
    seconds: dict[tuple[str, str, str], list[float]] = {}
    for step, record in results.records.items():
        if (cell := (step.stage, step.dataset, step.name)) in cells:
            seconds.setdefault(cell, []).append(record["seconds"])
    return sum(map(fmean, seconds.values())) / 60


def episode_milliseconds(results: Results, dataset: str, method: str) -> float | None:
    """Scores from an earlier release have none."""
    noted = [
        record.get("episode_ms_by_method", {}).get(method)
        for step, record in results.records.items()
        if step.dataset == dataset
    ]
    return fmean(found) if (found := [*filter(None, noted)]) else None
