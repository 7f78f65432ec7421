"""What was trained, beside the paper's recipe."""

from shotlab.report.results import Record, Results
from shotlab.report.table import Table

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


def recipe(results: Results) -> Table:
    columns = {dataset: _recipe(results, dataset) for dataset in results.lab.datasets}
    return Table(
        [
            {
                "": part,
                **{name: ours.get(part) for name, ours in columns.items()},
                "Published": paper,
            }
            for part, paper in PAPER_RECIPE.items()
        ]
    )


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
    if controllers and (evaluate := params("evaluate").get("evaluate")):
        parts["Fine-tuning"] = _counted(evaluate["finetune"]["steps"], "step")
    return parts


def _steps(params: Record) -> str:
    if params.get("objective") == "classification":
        batch = f"{_counted(params['batch_size'], 'image')}, by classification"
    else:
        batch = _counted(params["episodes_per_step"], "episode")
    return f"{_counted(params['steps'], 'step')} of {batch}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
