"""The figure of a study: its history, its parameters' importances, and a contour of its scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

Record = Mapping[str, Any]

MARKERS = {"complete": "o", "pruned": "X", "diverged": "v"}
MOST_LABELS = 16


def figure(record: Record) -> Figure | None:
    """The panels for the study in a stage's record, or None if the record has no trials."""
    if not record.get("trials"):
        return None
    shares = record.get("importances", {})
    names = sorted(record["trials"][0]["values"], key=lambda name: -shares.get(name, 0))
    several = len(names) > 1
    drawing = Figure(figsize=(12 if several else 8, 3.5), layout="constrained")
    drawing.suptitle(record["study"], parse_math=False)
    panels = drawing.subplots(1, 2 + several)
    _history(panels[0], record)
    if several:
        _importances(panels[1], shares)
    _landscape(panels[-1], record, names[:2])
    return drawing


def space(record: Record) -> dict[str, Record]:
    """The range or the choices of each parameter that the study searched."""
    sections = [one for one in record["params"].values() if isinstance(one, Mapping)]
    return next((section["space"] for section in sections if "space" in section), {})


def minimises(record: Record) -> bool:
    """Whether lower scores are better, as they are if a complete trial lies above the winner."""
    scores = {trial["number"]: trial["score"] for trial in _in_state(record, "complete")}
    return bool(scores[record["winner"]] < max(scores.values()))


def _history(axes: Axes, record: Record) -> None:
    complete = _in_state(record, "complete")
    better = np.minimum if minimises(record) else np.maximum
    best = better.accumulate([trial["score"] for trial in complete])
    numbers = [trial["number"] for trial in complete]
    last = max(trial["number"] for trial in record["trials"])
    axes.step([*numbers, last], [*best, best[-1]], where="post", color="0.6", label="best so far")
    for state, marker in MARKERS.items():
        if trials := [trial for trial in _in_state(record, state) if trial["score"] is not None]:
            points = [(trial["number"], trial["score"]) for trial in trials]
            axes.plot(*zip(*points, strict=True), marker, label=state)
    axes.set(title="History", xlabel="trial", ylabel=_score_label(record))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(fontsize=8)


def _importances(axes: Axes, shares: Mapping[str, float]) -> None:
    if shares:
        axes.barh(list(shares), list(shares.values()), height=0.5)
        axes.invert_yaxis()
    else:
        axes.text(0.5, 0.5, "too few distinct scores", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
    axes.set(title="Importance (fANOVA)", xlim=(0, 1))


def _landscape(axes: Axes, record: Record, names: Sequence[str]) -> None:
    """Two parameters over a contour of the complete trials, or one against the score."""
    trials = [trial for trial in record["trials"] if len(names) > 1 or trial["score"] is not None]
    x = _positions(axes, "x", trials, names[0], space(record).get(names[0], {}))
    if len(names) > 1:
        y = _positions(axes, "y", trials, names[1], space(record).get(names[1], {}))
        _contour(axes, x, y, trials, _score_label(record))
    else:
        y = np.array([trial["score"] for trial in trials])
        axes.set_ylabel(_score_label(record))
    for trial, *point in zip(trials, x, y, strict=True):
        won = trial["number"] == record["winner"]
        marker, size = ("*", 15) if won else (MARKERS[trial["state"]], 7)
        axes.plot(*point, marker, color="white", markeredgecolor="black", markersize=size)
        if len(names) > 1 and len(trials) <= MOST_LABELS and trial["score"] is not None:
            above: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": 8}
            axes.annotate(f"{trial['score']:.4g}", (point[0], point[1]), (0, 8), **above)
    axes.use_sticky_edges = False
    axes.margins(0.1)
    axes.set_title("Scores (the star is the winner)")


def _positions(
    axes: Axes, side: str, trials: Sequence[Record], name: str, values: Record
) -> np.ndarray:
    """Each trial's place on the x or y axis, which this labels and scales for the parameter."""
    found = [trial["values"][name] for trial in trials]
    axes.set(**{f"{side}label": name, f"{side}scale": "log" if values.get("log") else "linear"})
    if choices := values.get("choices"):
        getattr(axes, f"set_{side}ticks")(range(len(choices)), map(str, choices))
        return np.array([choices.index(value) for value in found], float)
    if values.get("log"):  # The default labels every minor tick of a narrow range.
        ticks = np.geomspace(min(found), max(found), 4)
        getattr(axes, f"set_{side}ticks")(ticks, [f"{tick:.2g}" for tick in ticks])
        getattr(axes, f"set_{side}ticks")([], minor=True)
    return np.array(found, float)


def _contour(
    axes: Axes, x: np.ndarray, y: np.ndarray, trials: Sequence[Record], label: str
) -> None:
    """Fill the area between the complete trials, if they span one. A pruned score is too early."""
    found: dict[tuple[float, float], list[float]] = {}
    for trial, across, up in zip(trials, x, y, strict=True):
        if trial["state"] == "complete":
            found.setdefault((across, up), []).append(trial["score"])
    points, scores = np.array(list(found)), [float(np.mean(one)) for one in found.values()]
    # Triangulate as drawn: on the axes' scales, each stretched to the same length.
    drawn = axes.transScale.transform(points)
    drawn = (drawn - drawn.mean(0)) / np.maximum(np.ptp(drawn, axis=0), 1e-300)
    if np.linalg.matrix_rank(drawn, tol=1e-6) == 2 and len(set(scores)) > 1:
        triangles = Triangulation(drawn[:, 0], drawn[:, 1]).triangles
        filled = axes.tricontourf(Triangulation(points[:, 0], points[:, 1], triangles), scores)
        axes.figure.colorbar(filled, ax=axes, label=label)


def _in_state(record: Record, state: str) -> list[Record]:
    return [trial for trial in record["trials"] if trial["state"] == state]


def _score_label(record: Record) -> str:
    """The trials' metric, whose best value is a study's one final metric."""
    return next(iter(record.get("metrics", {})), "validation score").removeprefix("best_")
