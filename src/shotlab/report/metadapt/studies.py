"""Each Optuna study's history, importances and landscape."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shotlab.report.results import Record, Results

MARKERS = {"complete": "o", "pruned": "X", "diverged": "v"}
SCORE = "validation accuracy (%)"


def studies(results: Results, name: str) -> Figure | None:
    records = {dataset: results.record(dataset, name) for dataset in results.lab.datasets}
    records = {dataset: record for dataset, record in records.items() if record.get("trials")}
    if not records:
        return None
    several = len(next(iter(records.values()))["params"][name]["space"]) > 1
    figure = Figure(figsize=(12, 3.3 * len(records)), layout="constrained")
    grid = figure.subplots(len(records), 2 + several, squeeze=False)
    for row, (dataset, record) in zip(grid, records.items(), strict=True):
        trials = pd.DataFrame(
            {"trial": t["number"], "state": t["state"], SCORE: t["score"], **t["values"]}
            for t in record["trials"]
        )
        _history(row[0], trials, dataset)
        _landscape(row[1], trials, record["params"][name]["space"], record["winner"])
        if several:
            _importances(row[2], record["importances"])
    return figure


def _history(axes: Axes, trials: pd.DataFrame, dataset: str) -> None:
    best = trials[SCORE].where(trials["state"] == "complete").cummax().ffill()
    axes.step(trials["trial"], best, where="post", color="0.6", label="best so far")
    sns.scatterplot(trials, x="trial", y=SCORE, style="state", markers=MARKERS, s=70, ax=axes)
    axes.set_title(f"{dataset}: history")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _landscape(axes: Axes, trials: pd.DataFrame, space: Record, winner: int) -> None:
    """The first two parameters of the space, or the only one against the score."""
    x, y = [*space, SCORE][:2]
    style = {"style": "state", "markers": MARKERS, "s": 110, "edgecolor": "0.3", "legend": False}
    sns.scatterplot(trials, x=x, y=y, hue=SCORE, palette="viridis", ax=axes, **style)
    for trial in trials.to_dict("records"):
        label = "diverged" if trial["state"] == "diverged" else f"{trial[SCORE]:.2f}"
        weight = "bold" if trial["trial"] == winner else "normal"
        axes.annotate(
            label,
            (trial[x], trial[y]),
            (0, 8),
            textcoords="offset points",
            ha="center",
            size=8,
            weight=weight,
        )
    for name, set_scale in ((x, axes.set_xscale), (y, axes.set_yscale)):
        if space.get(name, {}).get("log"):
            set_scale("log")
    axes.margins(0.15)
    axes.set_title("Landscape (winner in bold)")


def _importances(axes: Axes, shares: dict[str, float]) -> None:
    if shares:
        sns.barplot(x=list(shares.values()), y=list(shares), orient="h", width=0.5, ax=axes)
    else:
        axes.text(0.5, 0.5, "too few distinct scores", ha="center", transform=axes.transAxes)
    axes.set(title="Importance (fANOVA)", xlim=(0, 1))
