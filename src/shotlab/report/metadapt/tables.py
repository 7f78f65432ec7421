"""MetAdapt's tables: its accuracies, and its recipe beside the paper's."""

from itertools import product

from shotlab.methods.metadapt.recipes import APART
from shotlab.report.metadapt import published
from shotlab.report.results import Record, Results, Setting
from shotlab.report.table import Bold, Code, Row, Table, interval

TABLE_5 = {
    "resnet12": "a. ResNet-12",
    "dag_uniform": "b. Last block as a graph, uniform α",
    "dag_first_order": "c. + searched α",
    "dag_second_order": "d. + second order",
    "dag_all_ops": "e. + 5×5 operations",
    "controllers": "f. + controllers",
    "flip": "g. + test-time flip",
    "metadapt": "h. + fine-tuning",
}
TABLE_2 = {
    "resnet12": "ResNet-12",
    "metadapt_transferred": "MetAdapt, with FC100's α",
    "metadapt": "MetAdapt",
}
# By their numbers: the data set, the subject, and the rows' labels by method.
OF_THE_PAPER = {
    2: ("mini_imagenet", "miniImageNet", TABLE_2),
    3: ("fc100", "FC100", {"resnet12": "ResNet-12", "metadapt": "MetAdapt"}),
    4: (
        "fc100",
        "sampled or mixed operations, on FC100",
        {"s_metadapt": "S-MetAdapt", "metadapt": "MetAdapt"},
    ),
    5: ("fc100", "one change at a time, on FC100", TABLE_5),
}
# Each is shown under both readings, as far as its methods have been run.
CONTROLS = [
    ("What does the search's training do to a plain block?", "resnet12_continued", "resnet12"),
    ("Does the searched block beat that one?", "dag_all_ops", "resnet12_continued"),
    ("Does it with its controllers?", "controllers", "resnet12_continued"),
    ("Does it beat no block at all?", "dag_all_ops", "blurred_stem"),
    ("With the flip on both sides, does it beat ResNet-12?", "flip", "resnet12_flip"),
    ("And with fine-tuning on both sides too?", "metadapt", "resnet12_finetune"),
    ("Do the controllers use the task?", "controllers", "controllers_shuffled"),
    ("How much could α give, with extra labels?", "alpha_oracle", "dag_all_ops"),
]
PRETRAINED = {"resnet12", "resnet12_flip", "resnet12_finetune", "blurred_stem"}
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


def headline(results: Results) -> Table:
    rows = []
    for dataset in results.lab.datasets:
        for setting in results.settings(dataset):
            base, full = (
                published.accuracy(dataset, m, *setting[1:3]) for m in ("resnet12", "metadapt")
            )
            row: Row = {"Data set": dataset, "Task": setting.task}
            for method in ("pixels", "resnet12", "metadapt"):
                listed = (dataset, method) in results.methods
                row[Code(method)] = interval(results.mean(setting, method)) if listed else None
            row["Paired gain"] = interval(results.difference(setting, "metadapt", "resnet12"), "+")
            if base and full:
                row["Published"] = f"{base:.2f} → {full:.2f}"
            rows.append(row)
    return Table(rows).without_empty_columns()


def beside_the_paper(results: Results, dataset: str, labels: dict[str, str]) -> Table:
    """Our rows with the published figure for each. `dataset` is one of the paper's.

    The table is empty if no row was run.
    """
    rows, ours = [], results.dataset_for(dataset)
    if not any((ours, method) in results.scores for method in labels):
        return Table([])
    for method, label in with_classes_apart(results, dataset, labels).items():
        row: Row = {"Row": label, "Method": Code(method)}
        for setting in results.settings(ours):
            row[f"{setting.shot}-shot"] = interval(results.mean(setting, method))
            if figure := published.accuracy(dataset, method, *setting[1:3]):
                row[f"Published {setting.shot}-shot"] = f"{figure:.2f}"
        rows.append(row | {"Seeds": len(results.scores.get((ours, method), ())) or None})
    return Table(rows)


def under(reading: str, method: str) -> str:
    """The method's name under that reading of what α is searched on."""
    return method if method in PRETRAINED else method + reading


def with_classes_apart(results: Results, dataset: str, labels: dict[str, str]) -> dict[str, str]:
    """The rows, and after them those that have also been run with α's classes apart."""
    ours = results.dataset_for(dataset)
    return labels | {
        method + APART: f"{label}, classes apart"
        for method, label in labels.items()
        if (ours, method + APART) in results.scores
    }


def among_others(results: Results, dataset: str, others: list[published.Row]) -> Table:
    """The paper's comparison table, with our rows below it."""
    rows: list[Row] = [
        {
            "Method": row.method,
            "Network": row.architecture,
            "1-shot": f"{row.one_shot:.2f}",
            "5-shot": f"{row.five_shot:.2f}",
            "Source": "published",
        }
        for row in others
    ]
    ours = results.dataset_for(dataset)
    for method in ("resnet12", "metadapt_transferred", "metadapt", "metadapt_apart"):
        if method in published.ACCURACY[dataset] or (ours, method) in results.scores:
            row: Row = {"Method": Code(method), "Source": (Bold("measured"), f" on {ours}")}
            for shot in published.SHOTS:
                row[f"{shot}-shot"] = interval(
                    results.mean(Setting(ours, published.WAY, shot), method)
                )
            rows.append(row)
    return Table(rows)


def controls(results: Results) -> Table:
    rows, dataset = [], results.lab.datasets[0]
    for reading, (question, *pair) in product(("", APART), CONTROLS):
        first, second = (under(reading, method) for method in pair)
        if not {(dataset, first), (dataset, second)} <= results.scores.keys():
            continue
        row: Row = {"Question": question, "Difference": (Code(first), " − ", Code(second))}
        for setting in results.settings(dataset):
            row[f"{setting.shot}-shot"] = interval(results.difference(setting, first, second), "+")
        rows.append(row)
    return Table(rows)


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
        if prior := results.lab.evaluate.centre_prior:
            parts["Head"] += f", scored with a prior of {prior:g} on the centre"
        if side := pretrain.get("stem_side"):
            parts["Widths"] += f", with the stem's maps averaged to {side}×{side}"
        parts["Pre-training"] = _steps(pretrain)
        if stem := pretrain.get("stem"):
            parts["Pre-training"] = "none: the stem is given"
            parts["Widths"] = "a Hub model's" if stem["hub"] else parts["Widths"]
    if search := params("search").get("search"):
        if pretrain and search.get("pool") not in (None, pretrain["pool"]):
            parts["Head"] += f". A new block's are {'pooled' if search['pool'] else 'flattened'}"
        parts["Search"] = _steps(search) + (
            ", from the pre-trained block" if search["warm_start"] else ""
        )
    if controllers := params("controllers").get("controllers"):
        parts["Controllers"] = _steps(controllers)
    if controllers and (steps := results.lab.at("evaluate.finetune.steps")):
        parts["Fine-tuning"] = _counted(steps, "step")
    return parts


def _steps(params: Record) -> str:
    if params.get("objective") == "classification":
        batch = f"{_counted(params['batch_size'], 'image')}, by classification"
    else:
        batch = _counted(params["episodes_per_step"], "episode")
    return f"{_counted(params['steps'], 'step')} of {batch}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
