"""Tables that any methods have: their scores, their studies, and what they cost."""

from shotlab.evaluation.scores import Scores
from shotlab.report.results import Results
from shotlab.report.table import Code, Row, Table, interval


def scores_row(results: Results, dataset: str, method: str) -> Row:
    return {
        f"{name} {setting.shot}-shot": interval(results.mean(setting, method, split))
        for split, name in (("val", "Validation"), ("test", "Test"))
        for setting in results.settings(dataset)
    }


def every_method(results: Results) -> Table:
    return Table(
        {"Data set": dataset, "Method": Code(method), "Parameters": f"{scores.parameters:,}"}
        | scores_row(results, dataset, method)
        | {"Test episodes": episode_count(scores)}
        for (dataset, method), (scores, *_) in results.scores.items()
        if not results.methods[dataset, method].protocol
    )


def episodes(results: Results) -> str:
    """How many test episodes each data set has, and which methods have only the first of them."""
    sentences = []
    for dataset in results.lab.datasets:
        methods: dict[int, list[str]] = {}
        for method in results.usual(dataset):
            count = episode_count(results.scores[dataset, method][0])
            methods.setdefault(count, []).append(f"`{method}`")
        if methods:
            most, *others = sorted(methods, reverse=True)
            fewer = "".join(f"; the first {n:,} for {', '.join(methods[n])}" for n in others)
            sentences.append(f"On {dataset} there are {most:,} test episodes{fewer}.")
    if any(";" in sentence for sentence in sentences):
        sentences.append("Where the numbers differ, go by the paired gains and not by the means.")
    return " ".join(sentences)


def studies(results: Results) -> Table:
    rows = []
    for stage, record in results.records.items():
        if trials := record.get("trials"):
            first, best = trials[0], next(t for t in trials if t["number"] == record["winner"])
            values = [
                part
                for key, value in best["values"].items()
                for part in (", ", Code(key), f" {value:{'.2g' * isinstance(value, float)}}")
            ]
            rows.append(
                {
                    "Data set": stage.dataset,
                    "Study": Code(stage.label),
                    "Trials": len(trials),
                    "Pruned": sum(trial["state"] != "complete" for trial in trials),
                    "As written": f"{first['score']:.2f}" if first["score"] else first["state"],
                    "Winner": f"{best['score']:.2f}",
                    "Winning values": tuple(values[1:]),
                }
            )
    return Table(rows)


def stages(results: Results) -> Table:
    return Table(
        {
            "Data set": stage.dataset,
            "Stage": stage.label,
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


def episode_count(scores: Scores) -> int:
    return min(len(series.values) for series in scores.series if series.split == "test")
