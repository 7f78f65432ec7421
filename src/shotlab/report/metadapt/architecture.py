"""The block that the search found (Fig. 3), and what the controllers do to it (Fig. 4)."""

from typing import get_args

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from shotlab.methods.metadapt.block.params import EDGES, NODES, Operation
from shotlab.report.results import Results

COLOURS = dict(
    zip(get_args(Operation), ["0.6", *sns.color_palette("tab10")[:7], "tab:cyan"], strict=True),
    noise="black",
)
# How far each edge bows away from the line of nodes. Positive is downwards.
BOWS = {(0, 2): -0.5, (1, 3): -0.5, (0, 3): 0.4}


def architecture(results: Results) -> Figure | None:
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
