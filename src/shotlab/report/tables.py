"""MetAdapt's tables of accuracies, as Markdown."""

from shotlab.evaluation.scores import Scores
from shotlab.report import published
from shotlab.report.book import Setting
from shotlab.report.cells import interval, markdown
from shotlab.report.results import Results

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
TABLE_4 = {"s_metadapt": "S-MetAdapt", "metadapt": "MetAdapt"}
CONTROLS = [
    ("What does more training alone give?", "resnet12_continued", "resnet12"),
    ("Does the searched block beat more training?", "dag_all_ops", "resnet12_continued"),
    ("Does the whole method beat more training?", "metadapt", "resnet12_continued"),
    ("Do the controllers use the task?", "controllers", "controllers_shuffled"),
    ("How much could α give, with extra labels?", "alpha_oracle", "dag_all_ops"),
]


def headline(results: Results) -> str:
    rows = []
    for dataset in results.project.datasets:
        for setting in results.settings(dataset):
            base, full = (
                published.accuracy(dataset, m, *setting[1:3]) for m in ("resnet12", "metadapt")
            )
            row: dict[str, object] = {"Data set": dataset, "Task": setting.task}
            for method in ("pixels", "resnet12", "metadapt"):
                row[f"`{method}`"] = interval(results.mean(setting, method))
            row["Paired gain"] = interval(results.difference(setting, "metadapt", "resnet12"), "+")
            if base and full:
                row["Published"] = f"{base:.2f} → {full:.2f}"
            rows.append(row)
    return markdown(rows)


def beside_the_paper(results: Results, dataset: str, labels: dict[str, str]) -> str:
    """Our rows with the published figure for each. `dataset` is one of the paper's."""
    rows = []
    for method, label in labels.items():
        row: dict[str, object] = {"Row": label, "Method": f"`{method}`"}
        for setting in results.settings(results.playing(dataset)):
            row[f"{setting.shot}-shot"] = interval(results.mean(setting, method))
            if figure := published.accuracy(dataset, method, *setting[1:3]):
                row[f"Published {setting.shot}-shot"] = f"{figure:.2f}"
        rows.append(row)
    return markdown(rows)


def among_others(results: Results, dataset: str, others: list[published.Row]) -> str:
    """The paper's comparison table, with our rows below it."""
    rows: list[dict[str, object]] = [
        {
            "Method": row.method,
            "Network": row.architecture,
            "1-shot": f"{row.one_shot:.2f}",
            "5-shot": f"{row.five_shot:.2f}",
            "Source": "published",
        }
        for row in others
    ]
    ours = results.playing(dataset)
    for method in ("resnet12", "metadapt_transferred", "metadapt"):
        if method in published.ACCURACY[dataset]:
            row: dict[str, object] = {"Method": f"`{method}`", "Source": f"**measured** on {ours}"}
            for shot in published.SHOTS:
                row[f"{shot}-shot"] = interval(
                    results.mean(Setting(ours, published.WAY, shot), method)
                )
            rows.append(row)
    return markdown(rows)


def controls(results: Results) -> str:
    rows = []
    for question, first, second in CONTROLS:
        row: dict[str, object] = {"Question": question, "Difference": f"`{first}` − `{second}`"}
        for setting in results.settings(results.project.datasets[0]):
            row[f"{setting.shot}-shot"] = interval(results.difference(setting, first, second), "+")
        rows.append(row)
    return markdown(rows)


def plugins(results: Results) -> str:
    """A controller beside the paper's and beside a fixed α. The others beside the plain network."""
    rows, project = [], results.project
    dataset = project.datasets[0]
    for name in project.plugins.names:
        kind, scores = project.plugins.kind(name), results.scores.get((dataset, name))
        models = ("controllers", "search") if kind == "controller" else ("pretrain",)
        others = [other for model in models if (other := results.baseline(dataset, model))]
        for other in others or [""]:
            note = ", transductive" if scores and scores[0].transductive else ""
            row: dict[str, object] = {"Method": f"`{name}`", "Kind": f"{kind}{note}"}
            for setting in results.settings(dataset):
                row[f"{setting.shot}-shot"] = interval(results.mean(setting, name))
            row["Beside"] = other and f"`{other}`"
            for setting in results.settings(dataset):
                row[f"Gain {setting.shot}-shot"] = interval(
                    results.difference(setting, name, other), "+"
                )
            rows.append(row)
    return markdown(rows)


def every_method(results: Results) -> str:
    rows = []
    for (dataset, method), (scores, *_) in results.scores.items():
        row: dict[str, object] = {"Data set": dataset, "Method": f"`{method}`"}
        row["Parameters"] = f"{scores.parameters:,}"
        for split, name in (("val", "Validation"), ("test", "Test")):
            for setting in results.settings(dataset):
                row[f"{name} {setting.shot}-shot"] = interval(results.mean(setting, method, split))
        row["Test episodes"] = _test_episodes(scores)
        rows.append(row)
    return markdown(rows)


def episodes(results: Results) -> str:
    """How many test episodes each data set has, and which methods have only the first of them."""
    sentences = []
    for dataset in results.project.datasets:
        methods: dict[int, list[str]] = {}
        for (scored_on, method), seeds in results.scores.items():
            if scored_on == dataset:
                methods.setdefault(_test_episodes(seeds[0]), []).append(f"`{method}`")
        if methods:
            most, *others = sorted(methods, reverse=True)
            fewer = "".join(f"; the first {n:,} for {', '.join(methods[n])}" for n in others)
            sentences.append(f"On {dataset} there are {most:,} test episodes{fewer}.")
    if any(";" in sentence for sentence in sentences):
        sentences.append("Where the numbers differ, go by the paired gains and not by the means.")
    return " ".join(sentences)


def _test_episodes(scores: Scores) -> int:
    return min(len(series.values) for series in scores.series if series.split == "test")
