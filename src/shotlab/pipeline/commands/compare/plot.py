"""`shotlab compare --plot`: each side's mean against the one parameter in which they differ."""

import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shotlab.core.config import flattened
from shotlab.core.storage import save_figure
from shotlab.errors import ShotlabError, unopenable
from shotlab.pipeline.commands.compare.pairing import Group
from shotlab.pipeline.commands.compare.sides import Side
from shotlab.report.table import in_percent

log = logging.getLogger(__name__)

COLUMNS = 3
LOG_SPAN = 20  # From this ratio between the largest and the least value, the axis is logarithmic.


class Sweep(NamedTuple):
    """Each side's place on the axis. A baseline that has none is drawn as a level."""

    parameter: str
    places: dict[Side, Any]


def check_suffix(file: Path) -> None:
    if file.suffix not in (".png", ".pdf"):
        raise ShotlabError(f"{file} cannot take the plot. Give a name that ends in .png or .pdf.")


def sweep_of(sides: list[Side]) -> Sweep:
    """Over all sides if it can be, else over all but the baseline, else over their names."""
    for some in (sides, sides[:-1]):
        differing = _differing([flattened(side.params) for side in some])
        differing = differing or _differing([_own_params(side) for side in some])
        if len(differing) == 1:
            ((parameter, values),) = differing.items()
            numbers = all(type(value) in (int, float) for value in values)
            places = values if numbers else ["default" if v is None else str(v) for v in values]
            if len(set(places)) == len(some):
                return Sweep(parameter, dict(zip(some, places, strict=True)))
    log.warning("No one parameter tells these apart, so the plot has them by name.")
    return Sweep("", {side: side.name for side in sides})


def _own_params(side: Side) -> dict[str, Any]:
    own = (one.params for (_, method), one in side.stored.items() if method == side.method)
    return flattened(next(own, {}))


def _differing(each: list[dict[str, Any]]) -> dict[str, list[Any]]:
    found = {name: [params.get(name) for params in each] for params in each for name in params}
    return {name: values for name, values in found.items() if values.count(values[0]) < len(values)}


def draw(groups: list[Group], sides: list[Side], split: str, file: Path) -> None:
    """A panel for each task, and in it a line for each method."""
    sweep, settings = sweep_of(sides), list(dict.fromkeys(group.setting for group in groups))
    rows = math.ceil(len(settings) / COLUMNS)
    columns = math.ceil(len(settings) / rows)
    figure = Figure(figsize=(4.2 * columns, 3.3 * rows), layout="constrained")
    methods = list(dict.fromkeys(group.baseline.method for group in groups))
    for number, setting in enumerate(settings, 1):
        axes = figure.add_subplot(rows, columns, number)
        for group in (group for group in groups if group.setting == setting):
            _line(axes, group, sweep, f"C{methods.index(group.baseline.method)}", len(methods) > 1)
        unit = " (%)" * in_percent(setting.metric)
        axes.set_ylabel(f"{'Validation' if split == 'val' else 'Test'} {setting.metric}{unit}")
        axes.set(title=f"{setting.dataset}, {setting.task}", xlabel=sweep.parameter)
        _scale(axes, list(sweep.places.values()))
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
    try:
        save_figure(figure, file)
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise unopenable(error) from None


def _line(axes: Axes, group: Group, sweep: Sweep, colour: str, named: bool) -> None:
    placed = [(sweep.places[e.side], e.mean) for e in group.entries if e.side in sweep.places]
    if numbers := not isinstance(placed[0][0], str):
        placed.sort(key=lambda point: point[0])
    axes.errorbar(
        [place for place, _ in placed],
        [mean.mean for _, mean in placed],
        [mean.ci95 for _, mean in placed],
        fmt="o-" if numbers else "o",
        color=colour,
        capsize=3,
        label=group.baseline.method if named else None,
    )
    if (base := group.baseline).side not in sweep.places:
        axes.axhline(base.mean.mean, color=colour, ls="--", label=None if named else base.side.name)
        axes.axhspan(base.mean.low, base.mean.high, color=colour, alpha=0.1, lw=0)


def _scale(axes: Axes, places: list[Any]) -> None:
    if isinstance(places[0], str):
        axes.margins(x=0.15)
        axes.tick_params("x", labelrotation=20)
    elif 0 < LOG_SPAN * min(places) <= max(places):
        axes.set_xscale("log")
