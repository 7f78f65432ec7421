"""Tables that any methods have: their scores, their studies, and what they cost."""

from collections.abc import Iterable

from shotlab.report.metadapt.published import of_method
from shotlab.report.results import DIVERGED, Key, Record, Results
from shotlab.report.table import Code, Row, Table, digits, interval


def scores_row(results: Results, dataset: str, method: str) -> Row:
    return {
        f"{name} {setting.shot}-shot": interval(results.mean(setting, method, split))
        for split, name in (("val", "Validation"), ("test", "Test"))
        for setting in results.settings(dataset)
    }


def every_method(results: Results) -> Table:
    """The validation and test scores of the methods that have the episodes under `evaluate`."""
    return Table(
        {"Data set": dataset, "Method": named(results, dataset, method)}
        | scores_row(results, dataset, method)
        | {"Seeds": len(seeds), "Parameters": f"{seeds[0].parameters:,}"}
        for (dataset, method), seeds in results.scores.items()
        if not results.methods[dataset, method].protocol
    )


def test_scores(results: Results, keys: Iterable[Key]) -> Table:
    """These methods' test scores, each on its own tasks, with any published ones."""
    rows: list[Row] = []
    for dataset, method in (keys := [*keys]):
        rows.append({"Data set": dataset, "Method": named(results, dataset, method)})
        for one in results.settings(dataset, method):
            title = one.task + f" {one.metric}" * (one.metric != "accuracy")
            rows[-1][title] = interval(results.mean(one, method), places=digits(one.metric))
    return Table(
        row | {"Seeds": len(results.scores[key]), "Published": published(results, *key)}
        for key, row in zip(keys, rows, strict=True)
    ).without_empty_columns()


def named(results: Results, dataset: str, method: str) -> tuple[Code, str]:
    """A method's name, and whether it is transductive or a control."""
    note = " (transductive)" * results.scores[dataset, method][0].transductive
    return Code(method), note + " (a control)" * results.methods[dataset, method].control


def published(results: Results, dataset: str, method: str) -> str:
    """The method's published accuracies on its tasks, with their source."""
    found = results.methods[dataset, method].published.get(dataset)
    if not found and results.paper((dataset, method)) == "metadapt":
        found = of_method(dataset, method)
    figures = [found and found.accuracy.get(one[1:3]) for one in results.settings(dataset, method)]
    shown = " / ".join(f"{figure:g}" if figure else "–" for figure in figures)
    return f"{shown} ({found.source})" if found and any(figures) else ""


def studies(results: Results) -> Table:
    rows = []
    for stage, record in results.records.items():
        if trials := record.get("trials"):
            best = next(trial for trial in trials if trial["number"] == record["winner"])
            values = [
                part
                for key, value in best["values"].items()
                for part in (", ", Code(key), f" {value:{'.2g' * isinstance(value, float)}}")
            ]
            steps = record["params"].get("trial", {}).get("steps")
            rows.append(
                {
                    "Data set": stage.dataset,
                    "Study": Code(stage.label),
                    "Trials": len(trials),
                    "Steps a trial": steps and f"{steps:,}",
                    "Stopped early": sum(trial["state"] != "complete" for trial in trials),
                    "First trial": _score(trials[0]),
                    "Winner": _score(best),
                    "Winning values": tuple(values[1:]),
                }
            )
    return Table(rows)


def _score(trial: Record) -> str:
    if (score := trial["score"]) is None:
        return trial["state"]
    return f"{score:#.4g}" if score <= DIVERGED else "diverged"


def stages(results: Results) -> Table:
    return Table(
        {
            "Data set": stage.dataset,
            "Stage": f"{stage.name} {stage.variant}".strip(),
            "Seed": stage.seed,
            "Minutes": f"{record['seconds'] / 60:.1f}",
            "Peak memory (GB)": f"{record['peak_memory_mb'] / 1024:.1f}",
            "Commit": _short(record["commit"]),
        }
        for stage, record in results.records.items()
    )


def minutes(results: Results) -> float:
    return sum(record["seconds"] for record in results.records.values()) / 60


def machines(results: Results) -> list[str]:
    described = [record["machine"] for record in results.records.values()]
    return sorted(
        {
            f"{m['processor']} ({m['device']}, {m['precision']}, torch {m['torch']})"
            for m in described
            if "device" in m
        }
    )


def fingerprints(results: Results) -> dict[str, str]:
    return {dataset: scores[0].fingerprint for (dataset, _), scores in results.scores.items()}


def _short(commit: str) -> Code:
    name, plus, changes = commit.partition("+")
    return Code(f"{name[:8]}{plus}{changes}")
