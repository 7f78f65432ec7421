"""What the report says of `best`."""

from statistics import fmean

from matplotlib.figure import Figure

from shotlab.methods.best.methods import BEST, SINGLE, TRANSDUCTIVE
from shotlab.report.best import compute
from shotlab.report.metadapt import published
from shotlab.report.results import Results, series_of
from shotlab.report.table import Code, Row, Table, interval

BASELINE = "resnet12"
LABELS = {
    BEST: "The recipe",
    SINGLE: "One network and one view",
    TRANSDUCTIVE: "Sees all the queries at once",
    "best_trainval": "Trained on the validation classes too",
}


def headline(results: Results) -> Table:
    rows = []
    for dataset in results.lab.at(BEST):
        compared = (dataset, BASELINE) in results.scores
        for setting in results.settings(dataset):
            row: Row = {"Data set": dataset, "Task": setting.task}
            for method in (BASELINE, BEST) if compared else (BEST,):
                row[Code(method)] = interval(results.mean(setting, method))
            if compared:
                row["Paired gain"] = interval(results.difference(setting, BEST, BASELINE), "+")
            if figure := published.accuracy(dataset, "metadapt", *setting[1:3]):
                row["Published MetAdapt"] = f"{figure:.2f}"
            if highest := published.HIGHEST.get(setting[:3]):
                row["Highest published"] = f"{highest[1]:.2f} ({highest[0]})"
            rows.append(row | {"Seeds": len(results.scores.get((dataset, BEST), ()))})
    return Table(rows)


def members(results: Results) -> Table:
    rows: list[Row] = []
    for stage, record in results.records.items():
        if params := record["params"].get("member"):
            rows.append(
                {
                    "Data set": stage.dataset,
                    "Stage": f"{stage.name} {stage.variant}",
                    "Seed": stage.seed,
                    "Widths": ", ".join(map(str, params["widths"])),
                    "Steps": f"{params['steps']:,} of {params['batch_size']} images",
                    "Turned": f"{params['turned']:.0%}",
                    "Kept step": f"{record['best']['step']:,}",
                }
            )
    return Table(rows)


def rows(results: Results) -> Table:
    """Each of `best`'s methods with its test scores. `results` are only its own."""
    found = []
    for (dataset, method), seeds in results.scores.items():
        label = LABELS.get(method, "A variant of the recipe")
        usual = {f"{one.shot}-shot": one for one in results.settings(dataset)}
        scores = {
            title: interval(mean)
            for title, setting in (usual | results.varied(dataset)).items()
            if (mean := results.mean(setting, method))
        }
        found.append(
            {"Data set": dataset, "Method": Code(method), "What it is": label, "Seeds": len(seeds)}
            | scores
        )
    return Table(found)


def by_seed(results: Results) -> Table:
    return Table(
        {"Data set": dataset, "Method": Code(method), "Seed": scores.seed}
        | {
            f"{setting.shot}-shot": f"{fmean(series.values):.2f}"
            for setting in results.settings(dataset)
            for series in series_of([scores], setting, "test")
        }
        for (dataset, method), seeds in results.scores.items()
        for scores in seeds
    )


def operations(results: Results) -> Table:
    return compute.table(compute.comparable(results, [BEST, SINGLE]))


def figures(results: Results) -> dict[str, Figure]:
    ours = compute.comparable(results, [BEST, SINGLE])
    return {"best_compute": compute.figure(results, ours)} if ours else {}
