"""MetAdapt's Figs. 1, 3, 4 and 5, and its training curves."""

from typing import get_args

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from shotlab.methods.metadapt.params import EDGES, NODES, Operation
from shotlab.report.metadapt import published
from shotlab.report.results import Results

COLOURS = dict(
    zip(get_args(Operation), ["0.6", *sns.color_palette("tab10")[:7], "tab:cyan"], strict=True),
    noise="black",
)
# How far each edge bows away from the line of nodes. Positive is downwards.
BOWS = {(0, 2): -0.5, (1, 3): -0.5, (0, 3): 0.4}
NETWORKS = ["ResNet10", "ResNet12", "ResNet18", "WRN28", "DAG"]
STAGES = ("pretrain", "search", "controllers")
GAP_METHODS = {"dag_uniform": "uniform α", "dag_second_order": "searched α"}


def figures(results: Results) -> dict[str, Figure | None]:
    """By name. A figure is None where its results are not there."""
    return {
        draw.__name__: draw(results) for draw in (model_size, architecture, alpha, gap, training)
    }


def model_size(results: Results) -> Figure | None:
    """Accuracy against the size of the model (Fig. 1)."""
    setting = max(results.settings(results.lab.datasets[0]))
    ours = [
        (method, scores[0].parameters, accuracy)
        for (dataset, method), scores in results.of("metadapt").scores.items()
        if dataset == setting.dataset and scores[0].parameters
        if not results.methods[dataset, method].control
        if (accuracy := results.mean(setting, method))
    ]
    if not ours:
        return None
    figure = Figure(figsize=(12, max(4, 0.26 * len(ours))), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])

    table = pd.DataFrame(published.TABLE_2)
    sns.stripplot(
        table, x="architecture", y="five_shot", order=NETWORKS, jitter=False, color="0.4", ax=left
    )
    left.set(title="Published: miniImageNet, 5-way 5-shot", xlabel="network", ylabel="accuracy (%)")

    ours.sort(key=lambda point: point[1])
    colours = sns.color_palette("tab10" if len(ours) <= 10 else "tab20", len(ours))
    nudged, step = 0.0, 0.015 * ours[-1][1] / 1e6
    for (method, size, accuracy), colour in zip(ours, colours, strict=True):
        # Several methods share a network, so each is nudged sideways to stay visible.
        nudged = max(size / 1e6, nudged + step)
        right.errorbar(nudged, accuracy.mean, accuracy.ci95, fmt="o", color=colour, label=method)
    title = f"Measured: {setting.dataset}, {setting.way}-way {setting.shot}-shot"
    right.set(title=title, xlabel="parameters (millions)", ylabel="accuracy (%)")
    right.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def architecture(results: Results) -> Figure | None:
    """The block that the search found (Fig. 3)."""
    if not (adaptation := _adaptation(results)):
        return None
    names, searched = adaptation["operations"], np.array(adaptation["searched"])
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _graph(left, names, searched, "{:.3f}", "After the search: the two largest weights")
    change = np.array(adaptation["adapted"]) - searched
    _graph(
        right,
        names,
        change,
        "{:+.1e}" if abs(change).max() < 0.01 else "{:+.3f}",
        "For one task: the two most favoured",
    )
    handles = [Line2D([], [], color=COLOURS[name], linewidth=3, label=name) for name in names]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(names), frameon=False)
    return figure


def alpha(results: Results) -> Figure | None:
    """The mixing weights before and after the controllers (Fig. 4)."""
    if not (adaptation := _adaptation(results)):
        return None
    searched, adapted = (
        pd.DataFrame(adaptation[name], [f"{a}→{b}" for a, b in EDGES], adaptation["operations"])
        * 100
        for name in ("searched", "adapted")
    )
    reach = max((adapted - searched).abs().to_numpy().max(), 0.1)
    shares = {"cmap": "Blues", "vmin": 0, "vmax": 100, "fmt": ".1f"}
    panels = {
        "Searched (%)": (searched, shares),
        "Adapted to one task (%)": (adapted, shares),
        "Change (points)": (
            adapted - searched,
            {
                "cmap": "vlag",
                "vmin": -reach,
                "vmax": reach,
                "fmt": "+z.1f" if reach > 1 else "+z.2f",
            },
        ),
    }
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    for axes, (title, (frame, style)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        sns.heatmap(frame, ax=axes, annot=True, annot_kws={"size": 8}, cbar=False, **style)
        axes.set_title(title)
        axes.tick_params(axis="y", rotation=0)
        axes.tick_params(axis="x", rotation=45)
    return figure


def _adaptation(results: Results) -> dict | None:
    return results.record(results.lab.datasets[0], "controllers").get("adaptation")


def _graph(axes: Axes, names: list[str], values: np.ndarray, number: str, title: str) -> None:
    for (source, target), row in zip(EDGES, values, strict=True):
        for rank, index in enumerate(np.argsort(-row, kind="stable")[:2]):
            side, length = (-1, 1)[rank], target - source
            bow, colour = (
                BOWS.get((source, target), 0) + side * 0.07 / length,
                COLOURS[names[index]],
            )
            arrow = FancyArrowPatch(
                (source, 0),
                (target, 0),
                connectionstyle=f"arc3,rad={bow}",
                arrowstyle="-|>",
                mutation_scale=14,
                shrinkA=16,
                shrinkB=16,
                linewidth=(2.6, 1.2)[rank],
                color=colour,
            )
            axes.add_patch(arrow)
            label = f"{names[index]} {number.format(row[index])}"
            place = (source + target) / 2, -bow * length / 2 - side * 0.07
            axes.annotate(label, place, ha="center", va="center", size=9, color=colour)
    for node in range(NODES):
        circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": "black"}
        axes.text(node, 0, f"$x_{node}$", ha="center", va="center", size=13, bbox=circle)
    axes.set(title=title, xlim=(-0.2, NODES - 0.8), ylim=(-0.85, 0.75), aspect="equal")
    axes.set_axis_off()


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
    """The generalisation gap with and without the search (Fig. 5)."""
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
    sns.lineplot(
        frame, x="step", y="accuracy (%)", errorbar=None, marker=".", mew=0, ax=axes, **groups
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
