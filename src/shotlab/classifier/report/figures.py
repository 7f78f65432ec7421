"""The report's figures. Names are drawn as plain text, never as mathematics."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from shotlab.classifier.fitting.measurement import Measurement
from shotlab.classifier.inputs.examples import Examples
from shotlab.classifier.inputs.images import read

LONGEST_NAME = 20
MOST_NAMED = 40
SHEET_COLUMNS, SHEET_SIDE = 6, 192


def short_names(classes: np.ndarray) -> list[str]:
    """Each class's number in the report's table, and its name if the font can draw it."""
    names = []
    for number, name in enumerate(map(str, classes), 1):
        short = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
        names.append(f"{short} [{number}]" if set(short) <= _drawable() else f"[{number}]")
    return names


def confusion(measurement: Measurement, names: Sequence[str]) -> Figure:
    counts, way = measurement.confusion, len(names)
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    side = 3 + 0.3 * min(way, MOST_NAMED)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=(0.5, way + 0.5, way + 0.5, 0.5))
    axes.set(xlabel="predicted", ylabel="labelled", title="Held-out images")
    if way <= MOST_NAMED:
        axes.set_xticks(range(1, way + 1), names, rotation=90, parse_math=False)
        axes.set_yticks(range(1, way + 1), names, parse_math=False)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column + 1, row + 1, counts[row, column], c=colour, ha="center", va="center")
    return figure


def coverage(measurement: Measurement) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    thresholds = np.quantile(measurement.confidence, np.linspace(0, 1, 200), method="lower")
    points = [measurement.coverage(threshold) for threshold in np.unique(thresholds)]
    axes.plot(*zip(*points, strict=True), marker=".", markersize=3)
    axes.set(xlabel="images labelled, surest first (%)", ylabel="accuracy on them (%)")
    axes.set(xlim=(0, 102), title="Accuracy against coverage")
    axes.grid(alpha=0.3)
    return figure


def contact_sheet(
    examples: Examples, measurement: Measurement, suspects: np.ndarray, names: Sequence[str]
) -> Figure:
    columns = min(SHEET_COLUMNS, len(suspects))
    rows = math.ceil(len(suspects) / columns)
    figure = Figure(figsize=(2.1 * columns, 2.5 * rows), layout="constrained")
    for number, suspect in enumerate(suspects, 1):
        axes, row = figure.add_subplot(rows, columns, number), measurement.rows[suspect]
        axes.imshow(read(examples.sources[row], SHEET_SIDE))
        labelled, predicted = names[examples.labels[row]], names[measurement.predicted[suspect]]
        axes.set_title(f"{number}. {labelled}\n→ {predicted}", fontsize=9, parse_math=False)
        axes.set_axis_off()
    return figure


@cache
def _drawable() -> set[str]:
    return set(map(chr, get_font(findfont(FontProperties())).get_charmap()))
