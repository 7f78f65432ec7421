"""What the report says of `best`."""

from matplotlib.figure import Figure

from shotlab.pipeline.names import BEST
from shotlab.report import published
from shotlab.report.cells import interval, markdown
from shotlab.report.results import Results

SHOWN = ("resnet12", "metadapt", BEST)


def headline(results: Results) -> str:
    rows = []
    for dataset in results.project.best:
        for setting in results.settings(dataset):
            row: dict[str, object] = {"Data set": dataset, "Task": setting.task}
            for method in ("resnet12", BEST):
                row[f"`{method}`"] = interval(results.mean(setting, method))
            row["Paired gain"] = interval(results.difference(setting, BEST, "resnet12"), "+")
            if figure := published.accuracy(dataset, "metadapt", *setting[1:3]):
                row["Published MetAdapt"] = f"{figure:.2f}"
            if highest := published.HIGHEST.get(setting[:3]):
                row["Highest published"] = f"{highest[1]:.2f} ({highest[0]})"
            rows.append(row)
    return markdown(rows)


def members(results: Results) -> str:
    rows: list[dict[str, object]] = []
    for (dataset, name, seed), record in results.best.records.items():
        if params := record["params"].get("member"):
            rows.append(
                {
                    "Data set": dataset,
                    "Network": name,
                    "Seed": str(seed),
                    "Widths": ", ".join(map(str, params["widths"])),
                    "Steps": f"{params['steps']:,} of {params['batch_size']} images",
                    "Turned": f"{params['turned']:.0%}",
                    "Kept step": f"{record['best']['step']:,}",
                }
            )
    return markdown(rows) if rows else "Not run."


def beside_the_papers(results: Results) -> Figure | None:
    """Each shot's measured accuracies, with the published ones as lines."""
    dataset = next(iter(results.project.best), "")
    if (dataset, BEST) not in results.scores:
        return None
    settings = results.settings(dataset)
    figure = Figure(figsize=(4.5 * len(settings), 2.4), layout="constrained")
    grid = figure.subplots(1, len(settings), squeeze=False, sharey=True)
    for axes, setting in zip(grid[0], settings, strict=True):
        for method in SHOWN:
            if value := results.mean(setting, method):
                colour = "C3" if method == BEST else "C0"
                axes.errorbar([value.mean], [method], xerr=value.ci95, fmt="o", color=colour)
        lines = {"MetAdapt": published.accuracy(dataset, "metadapt", *setting[1:3])}
        lines.update([highest] if (highest := published.HIGHEST.get(setting[:3])) else [])
        for name, accuracy in lines.items():
            if accuracy:
                axes.axvline(accuracy, color="0.4", linestyle="--", linewidth=1)
                place = {"xytext": (-3, 3), "textcoords": "offset points", "ha": "right"}
                axes.annotate(f"{name},\npublished", (accuracy, -0.7), size="small", **place)
        axes.set(title=f"{dataset}, {setting.task}", xlabel="test accuracy (%)", ylim=(-0.7, 2.5))
    return figure
