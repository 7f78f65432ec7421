"""Images beside their heat maps and their nearest labelled examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.network import Labeller
from shotlab.classifier.predictions import UNKNOWN, Prediction
from shotlab.classifier.report.figures import short_names
from shotlab.classifier.roster import Roster
from shotlab.classifier.training import Fit

MOST_SHOWN = 10


class Panel(NamedTuple):
    """`square` is None for an image that is gone. `heat` lies over it."""

    title: str
    square: np.ndarray | None
    heat: np.ndarray | None = None


class Case(NamedTuple):
    """One row of the gallery. `nearest` names the examples in it."""

    panels: list[Panel]
    nearest: list[str]


def held_out(fit: Fit, row: int, answer: int | None) -> Case:
    """A labelled image, compared with the other groups. With no `answer`, its novelty is shown."""
    network, roster, label = fit.network, fit.roster, int(fit.roster.labels[row])
    names, among = short_names(roster.classes), fit.data.groups != fit.data.groups[row]
    square = roster.picture(row, network.resolution, network.bits, network.crop)
    title = names[label] if answer is None else f"{names[label]}\n→ {names[answer]}"
    panels = [Panel(title, square)]
    if isinstance(network, LayeredNetwork):
        heat = None if square is None else network.explain(square, answer, among).heat
        panels.append(Panel(_heat_title(answer), square, heat))
    similarity = np.where(among, fit.similarity(row), -np.inf)
    return _beside(panels, network, roster, similarity, [answer, label])


def answered(
    network: Labeller, square: np.ndarray, prediction: Prediction, truth: str | None = None
) -> Case:
    """A new image. `truth` is its label, if it has one."""
    names, classes = short_names(network.classes), network.classes.astype(str).tolist()
    best = classes.index(str(prediction.best_class))
    label = classes.index(truth) if truth in classes else None
    answer = f"{UNKNOWN} ({prediction.reason})" if prediction.reason else names[best]
    title = f"→ {answer}"
    if truth is not None:
        title = (
            f"{short_names([truth], numbered=False)[0] if label is None else names[label]}\n{title}"
        )
    panels = [Panel(title, square)]
    if not isinstance(network, LayeredNetwork):
        return Case(panels, [])
    shown = None if prediction.reason == "unfamiliar" or len(classes) == 1 else best
    roster = network.memory.roster
    similarity, heat = network.explain(square, shown, np.full(len(roster.labels), True))
    panels.append(Panel(_heat_title(shown), square, heat))
    return _beside(panels, network, roster, similarity, [best, label])


def gallery(cases: Sequence[Case]) -> Figure:
    columns = max(len(case.panels) for case in cases)
    figure = Figure(figsize=(2.1 * columns, 2.45 * len(cases)), layout="constrained")
    grid = figure.subplots(len(cases), columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for number, (case, row) in enumerate(zip(cases, grid, strict=True), 1):
        for panel, axes in zip(case.panels, row, strict=False):
            first = f"{number}. " * (len(cases) > 1 and panel is case.panels[0])
            axes.set_title(first + panel.title, fontsize=9, parse_math=False)
            if panel.square is None:
                axes.text(0.5, 0.5, "no longer\nat its path", ha="center", va="center")
                continue
            axes.imshow(panel.square, extent=(0, 1, 0, 1))
            if panel.heat is not None:
                layer = {"cmap": "inferno", "vmin": 0, "vmax": 1, "interpolation": "bilinear"}
                axes.imshow(panel.heat, extent=(0, 1, 0, 1), alpha=0.55, **layer)
    return figure


def _heat_title(label: int | None) -> str:
    return "unlike any\nknown patch" if label is None else "unlike the\nother classes"


def _beside(
    panels: list[Panel],
    network: Labeller,
    roster: Roster,
    similarity: np.ndarray,
    labels: list[int | None],
) -> Case:
    names, nearest = short_names(roster.classes), []
    for label in dict.fromkeys(label for label in labels if label is not None):
        row = int(np.where(roster.labels == label, similarity, -np.inf).argmax())
        square = roster.picture(row, network.resolution, network.bits, network.crop)
        panels.append(Panel(f"nearest\n{names[label]}", square))
        nearest.append(roster.names[row])
    return Case(panels, nearest)
