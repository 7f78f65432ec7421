"""Rankings of like with like: heads on one network, and methods on one backbone and budget."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from shotlab.report import tables
from shotlab.report.results import Results
from shotlab.report.table import Code, Row, Table, interval

# No method in a ranking has trained for more than so many times as long as another.
BUDGET_RATIO = 3


class Board(NamedTuple):
    title: str
    table: Table


def boards(results: Results, dataset: str) -> Iterator[Board]:
    """The rankings by test accuracy, and then the methods that have no like to be ranked with."""
    methods = [one for one in results.usual(dataset) if not results.methods[dataset, one].control]
    ranked = set[str]()
    for title, alike in [*_heads(results, dataset, methods), *_trained(results, dataset, methods)]:
        for transductive in (False, True):
            some = [m for m in alike if results.scores[dataset, m][0].transductive == transductive]
            if len(some) > 1:
                ranked.update(some)
                some.sort(key=lambda method: -_accuracy(results, dataset, method))
                rows = ({"Method": Code(one)} | _row(results, dataset, one) for one in some)
                name = title + ", transductive" * transductive
                yield Board(name, Table(rows).without_empty_columns())
    if alone := [method for method in methods if method not in ranked]:
        rows = (
            {"Method": tables.named(results, dataset, one)} | _row(results, dataset, one)
            for one in alone
        )
        yield Board("Not ranked", Table(rows).without_empty_columns())


def _heads(results: Results, dataset: str, methods: list[str]) -> Iterator[tuple[str, list[str]]]:
    """For each network that has a head of the catalogue on it, all the methods that use it."""
    runs = {one: results.scorings[dataset, one][0].runs for one in methods}
    network = {
        one: some[-1].recipe.variant or some[-1].recipe.artifact
        for one, some in runs.items()
        if some
    }
    heads = (one for one in network if _is_head(results, dataset, one))
    for name in dict.fromkeys(map(network.__getitem__, heads)):
        yield f"Heads on the network of `{name}`", [m for m in network if network[m] == name]


def _trained(results: Results, dataset: str, methods: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The other methods by their backbone, in bands of like training time."""
    minutes = {one: results.training_minutes(dataset, one) for one in methods}
    bands: dict[str, list[list[str]]] = {}
    for method in sorted(methods, key=minutes.__getitem__):
        backbone = _backbone(results, dataset, method)
        if backbone and not _is_head(results, dataset, method):
            some = bands.setdefault(backbone, [[method]])
            if minutes[method] > BUDGET_RATIO * minutes[some[-1][0]]:
                some.append([method])
            elif method not in some[-1]:
                some[-1].append(method)
    for backbone, some in bands.items():
        for band in some:
            span = dict.fromkeys(f"{minutes[one]:.1f}" for one in (band[0], band[-1]))
            yield f"{backbone}, after {' to '.join(span)} minutes of training", band


def _is_head(results: Results, dataset: str, method: str) -> bool:
    return "head" in results.methods[dataset, method].params


def _backbone(results: Results, dataset: str, method: str) -> str:
    """In words: the shape of a Conv-4, or else the trained networks that the method starts from."""
    lineage = results.scorings[dataset, method][0].lineage
    first = [run for run in lineage if run.dataset == dataset and not run.recipe.starts_from]
    if len(first) == 1 and (filters := getattr(first[0].params, "filters", None)):
        return f"Conv-4 with {filters} filters"
    names = [f"`{run.recipe.variant or run.recipe.artifact}`" for run in first]
    return f"Built on {', '.join(names)}" if names else ""


def _accuracy(results: Results, dataset: str, method: str) -> float:
    means = [results.mean(setting, method) for setting in results.settings(dataset)]
    return fmean(value.mean if value else 0 for value in means)


def _row(results: Results, dataset: str, method: str) -> Row:
    seeds, row = results.scores[dataset, method], Row()
    usual = {f"{one.shot}-shot": one for one in results.settings(dataset)}
    for title, setting in (usual | results.varied(dataset)).items():
        row[title] = (mean := results.mean(setting, method)) and interval(mean)
    milliseconds = episode_milliseconds(results, dataset, method)
    return row | {
        "Seeds": len(seeds),
        "Parameters": f"{seeds[0].parameters:,}",
        "Training (min)": f"{results.training_minutes(dataset, method):.1f}",
        "Episode (ms)": milliseconds and f"{milliseconds:.{2 if milliseconds < 1 else 1}f}",
        "Published": tables.published(results, dataset, method),
    }


def episode_milliseconds(results: Results, dataset: str, method: str) -> float | None:
    """The median time of one test episode, or None if it was not recorded."""
    noted = [
        record.get("episode_ms_by_method", {}).get(method)
        for stage, record in results.records.items()
        if stage.dataset == dataset
    ]
    return fmean(found) if (found := [*filter(None, noted)]) else None
