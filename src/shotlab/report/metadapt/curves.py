"""Training curves, and the generalisation gap (Fig. 5)."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shotlab.report.results import Results

STAGES = ("pretrain", "search", "controllers")
GAP_METHODS = {"dag_uniform": "uniform α", "dag_second_order": "searched α"}


def training(results: Results) -> Figure | None:
    datasets = [name for name in results.lab.datasets if results.record(name, "pretrain")]
    stages = [
        stage
        for stage in STAGES
        if any(results.record(name, stage).get("curve", [])[1:] for name in datasets)
    ]
    if not stages:
        return None
    figure = Figure(figsize=(12, 3.2 * len(datasets)), layout="constrained")
    grid = figure.subplots(len(datasets), len(stages), squeeze=False)
    for row, dataset in zip(grid, datasets, strict=True):
        for axes, stage in zip(row, stages, strict=True):
            axes.set_title(f"{dataset}: {stage}")
            if results.record(dataset, stage):
                _lines(
                    axes, _curves(results, dataset, stage), hue="classes", legend=axes is grid[0, 0]
                )
    return figure


def gap(results: Results) -> Figure | None:
    dataset = results.lab.datasets[0]
    gaps = {
        label: [results.gap(setting, method) for setting in results.settings(dataset)]
        for method, label in GAP_METHODS.items()
    }
    if not all(all(values) for values in gaps.values()):
        return None
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 1])
    curves = [
        _curves(results, dataset, name).assign(block=label) for name, label in GAP_METHODS.items()
    ]
    _lines(left, pd.concat(curves, ignore_index=True), hue="block", style="classes")
    left.set_title(f"{dataset}: during training")
    sns.move_legend(left, "center left", bbox_to_anchor=(1, 0.5))

    shots = [setting.shot for setting in results.settings(dataset)]
    for offset, (label, values) in zip((-0.2, 0.2), gaps.items(), strict=True):
        means, errors = zip(*((value.mean, value.ci95) for value in values if value), strict=True)
        right.bar([n + offset for n in range(len(shots))], means, 0.4, yerr=errors, label=label)
    right.set_xticks(range(len(shots)), [f"{shot}-shot" for shot in shots])
    right.set(title="The kept models", ylabel="training − validation (points)")
    return figure


def _curves(results: Results, dataset: str, name: str) -> pd.DataFrame:
    """Long form, with every seed's points."""
    points = pd.DataFrame(
        point for record in results.every_record(dataset, name) for point in record["curve"]
    ).rename(columns={"train_accuracy": "training", "val_accuracy": "validation"})
    points = points.reindex(columns=["step", "training", "validation"])
    return points.melt("step", ["training", "validation"], "classes", "accuracy (%)").dropna()


def _lines(axes: Axes, frame: pd.DataFrame, **groups: object) -> None:
    sns.lineplot(frame, x="step", y="accuracy (%)", errorbar=None, marker=".", ax=axes, **groups)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
