"""The page that `fit` writes, and its table of every image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from shotlab.classifier.fitting.familiarity import FALSE_ALARMS
from shotlab.classifier.fitting.measurement import Measurement
from shotlab.classifier.layered.fit import LayeredFit
from shotlab.classifier.linear import LinearFit
from shotlab.classifier.predictions import Rejection, Thresholds
from shotlab.classifier.report import advice, figures
from shotlab.classifier.report.folder import FIT, rendered, write_folder
from shotlab.classifier.report.gallery import MOST_SHOWN, gallery, held_out
from shotlab.classifier.training import Fit

MOST_UNUSUAL = 4


def write_report(folder: Path, fit: Fit, measurement: Measurement, rejection: Rejection) -> None:
    drawn: dict[str, Figure] = {}
    most = Thresholds.of(fit.network, rejection).most_novelty
    shared = {
        "title": FIT,
        "fit": fit,
        "groups": len(np.unique(fit.data.groups)),
        "copies": _copies(fit),
        "false_rejects": (rejection.false_rejects or FALSE_ALARMS)
        if rejection.most_novelty is None
        else None,
        "most_novelty": most,
        "rejected": partial(advice.rejected, fit.network),
        "odd": advice.odd_images(fit, most),
        "shrinking": advice.shrinking(fit.roster.sources, fit.network),
        "rates": advice.RATES,
    }
    if isinstance(fit, LayeredFit) and fit.data.way == 1:
        page = rendered("one_class", **shared, unusual=_unusual(fit, drawn))
    else:
        page = rendered("page", **shared, **_measured(fit, measurement, drawn))
    write_folder(folder, page, drawn, _images(fit, measurement))


def _unusual(fit: LayeredFit, drawn: dict[str, Figure]) -> list[tuple[int, float]]:
    usual = fit.network.usual
    order = usual.scores.argsort(descending=True)[:MOST_UNUSUAL]
    rows = usual.rows[order].tolist()
    drawn["unusual"] = gallery([held_out(fit, row, None) for row in rows])
    return list(zip(rows, usual.scores[order].tolist(), strict=True))


def _measured(fit: Fit, measurement: Measurement, drawn: dict[str, Figure]) -> dict[str, Any]:
    names, shown = figures.short_names(fit.roster.classes), measurement.errors[:MOST_SHOWN]
    cases = [held_out(fit, measurement.rows[at], measurement.predicted[at]) for at in shown]
    if accuracy := measurement.accuracy():
        drawn["confusion"] = figures.confusion(measurement.confusion, names, names)
        drawn["coverage"] = figures.coverage(measurement)
    if cases:
        drawn["errors"] = gallery(cases)
    heaviest = []
    if isinstance(fit, LayeredFit):
        reader, alpha = fit.network.reader, fit.network.mix.alpha.numpy()
        models = [encoder.name for encoder in reader.encoders]
        drawn["weights"] = figures.weights(alpha, reader.parts, models)
        for part in np.argsort(-alpha)[:5]:
            model, name = reader.parts[part]
            heaviest.append((models[model], name, 100 * alpha[part]))
    return {
        "measurement": measurement,
        "accuracy": accuracy,
        "near_chance": advice.near_chance(accuracy, fit.data.way),
        "next_steps": list(advice.next_steps(fit, measurement)),
        "classes": _classes(fit, measurement),
        "errors": list(zip(shown, cases, strict=True)),
        "coverage": advice.coverage_rows(measurement) if accuracy else [],
        "linear": isinstance(fit, LinearFit),
        "heaviest": heaviest,
    }


def _copies(fit: Fit) -> str:
    if fit.copies is None:
        return "Near-duplicates were not looked for."
    if sets := [size for size in np.bincount(fit.copies) if size > 1]:
        return f"{sum(sets)} images are near-duplicates, in {len(sets)} set(s)."
    return "No near-duplicates were found."


def _classes(fit: Fit, measurement: Measurement) -> list[dict[str, object]]:
    mistakes = measurement.confusion
    np.fill_diagonal(mistakes, 0)
    names, images, units = fit.roster.classes, np.bincount(fit.data.labels), fit.data.units
    return [
        {
            "name": name,
            "images": images[label],
            "groups": units[label],
            "recall": measurement.accuracy(label),
            "rival": names[mistakes[label].argmax()] if mistakes[label].any() else "",
        }
        for label, name in enumerate(names)
    ]


def _images(fit: Fit, measurement: Measurement) -> Iterator[list[object]]:
    roster, groups = fit.roster, pd.factorize(fit.data.groups)[0] + 1
    answers = {
        row: [roster.classes[predicted], f"{confidence:.4f}"]
        for row, predicted, confidence in zip(
            measurement.rows, measurement.predicted, measurement.confidence, strict=True
        )
    }
    yield ["path", "label", "group", "predicted", "confidence"]
    for row, name in enumerate(roster.names):
        yield [name, roster.label(row), groups[row], *answers.get(row, ["", ""])]
