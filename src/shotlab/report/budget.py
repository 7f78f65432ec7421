"""The report's tables of what was run, for how long, and on what."""

from shotlab.report.book import Book, Record
from shotlab.report.cells import markdown
from shotlab.report.results import Results

# As the paper has them (§4.1), for comparison with the run's own.
PAPER_RECIPE = {
    "Image size": "32 px (FC100), 84 px (miniImageNet)",
    "Widths": "64, 160, 320, 640",
    "Head": "svm, on flattened features",
    "Pre-training": "120,000 steps of 4 episodes",
    "Search": "20,000 steps of 4 episodes",
    "Controllers": "2,000 steps of 4 episodes",
    "Fine-tuning": "10 steps",
}


def recipe(results: Results) -> str:
    columns = {dataset: _recipe(results, dataset) for dataset in results.project.datasets}
    return markdown(
        [
            {
                "": part,
                **{name: ours.get(part) for name, ours in columns.items()},
                "Published": paper,
            }
            for part, paper in PAPER_RECIPE.items()
        ]
    )


def stages(results: Book) -> str:
    return markdown(
        [
            {
                "Data set": dataset,
                "Stage": name,
                "Seed": "" if seed is None else str(seed),
                "Minutes": f"{record['seconds'] / 60:.1f}",
                "Peak memory (GB)": f"{record['peak_memory_mb'] / 1024:.1f}",
                "Commit": _short(record["commit"]),
            }
            for (dataset, name, seed), record in results.records.items()
        ]
    )


def studies(results: Results) -> str:
    rows: list[dict[str, object]] = []
    for (dataset, name, _), record in results.records.items():
        if trials := record.get("trials"):
            first, best = trials[0], next(t for t in trials if t["number"] == record["winner"])
            rows.append(
                {
                    "Data set": dataset,
                    "Study": f"`{name}`",
                    "Trials": len(trials),
                    "Pruned": sum(trial["state"] != "complete" for trial in trials),
                    "As written": f"{first['score']:.2f}" if first["score"] else first["state"],
                    "Winner": f"{best['score']:.2f}",
                    "Winning values": ", ".join(
                        f"`{key}` {value:.2g}" if isinstance(value, float) else f"`{key}` {value}"
                        for key, value in best["values"].items()
                    ),
                }
            )
    return markdown(rows) if rows else ""


def minutes(results: Book) -> float:
    return sum(record["seconds"] for record in results.records.values()) / 60


def machines(results: Book) -> list[str]:
    described = [record["machine"] for record in results.records.values()]
    return sorted(
        {
            f"{m['processor']} ({m['device']}, {m['precision']}, torch {m['torch']})"
            for m in described
            if "device" in m
        }
    )


def fingerprints(results: Book) -> dict[str, str]:
    return {dataset: scores[0].fingerprint for (dataset, _), scores in results.scores.items()}


def _recipe(results: Results, dataset: str) -> dict[str, str]:
    def params(name: str) -> Record:
        return results.record(dataset, name).get("params", {})

    parts = {}
    if download := params("download"):
        parts["Image size"] = f"{download['size']} px"
    if pretrain := params("pretrain").get("pretrain"):
        parts["Widths"] = ", ".join(map(str, pretrain["backbone"]["widths"]))
        features = "pooled" if pretrain["pool"] else "flattened"
        features += ", centred and normalised" if pretrain["normalise"] else ""
        parts["Head"] = f"{pretrain['head']}, on {features} features"
        parts["Pre-training"] = _steps(pretrain)
        if stem := pretrain.get("stem"):
            parts["Pre-training"] = "none: the stem is given"
            parts["Widths"] = "a Hub model's" if stem["hub"] else parts["Widths"]
    if search := params("search").get("search"):
        parts["Search"] = _steps(search) + (
            ", from the pre-trained block" if search["warm_start"] else ""
        )
    if controllers := params("controllers").get("controllers"):
        parts["Controllers"] = _steps(controllers)
    if evaluate := params("evaluate").get("evaluate"):
        parts["Fine-tuning"] = _counted(evaluate["finetune"]["steps"], "step")
    return parts


def _short(commit: str) -> str:
    name, plus, changes = commit.partition("+")
    return f"`{name[:8]}{plus}{changes}`"


def _steps(params: Record) -> str:
    if params.get("objective") == "classification":
        batch = f"{_counted(params['batch_size'], 'image')}, by classification"
    else:
        batch = _counted(params["episodes_per_step"], "episode")
    return f"{_counted(params['steps'], 'step')} of {batch}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
