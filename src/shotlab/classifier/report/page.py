"""The report's page, and its table of every image."""

from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from shotlab.classifier.csv_output import csv_file, write_row
from shotlab.classifier.fitting.familiarity import FALSE_ALARMS
from shotlab.classifier.fitting.measurement import OUTER_FOLDS, Measurement
from shotlab.classifier.report import figures
from shotlab.classifier.training import Fit
from shotlab.errors import ShotlabError
from shotlab.markup import as_text
from shotlab.storage import save_figure, write_text

THRESHOLDS = (0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_SUSPECTS = 24
FIGURES = ("confusion", "coverage", "suspects")
FILES = ("README.md", "images.csv", *(f"{name}.png" for name in FIGURES))
TITLE = "# Classifier report"


def write_report(folder: Path, fit: Fit, measurement: Measurement) -> None:
    page = folder / "README.md"
    ours = page.is_file() and page.read_bytes().startswith(TITLE.encode())
    if not ours and (folder.is_file() or any((folder / name).exists() for name in FILES)):
        raise ShotlabError(f"A report in {folder} would overwrite other files. Give it its own.")
    suspects = measurement.suspects[:MOST_SUSPECTS]
    names, drawn = figures.short_names(fit.examples.classes), {}
    if accuracy := measurement.accuracy():
        drawn["confusion"] = figures.confusion(measurement, names)
        drawn["coverage"] = figures.coverage(measurement)
    if len(suspects):
        drawn["suspects"] = figures.contact_sheet(fit.examples, measurement, suspects, names)
    text = _template().render(
        title=TITLE,
        fit=fit,
        measurement=measurement,
        accuracy=accuracy,
        classes=_classes(fit, measurement),
        suspects=suspects,
        thresholds=THRESHOLDS,
        folds=OUTER_FOLDS,
        groups=len(np.unique(fit.data.groups)),
        copies=_copies(fit),
        false_alarms=FALSE_ALARMS,
    )
    write_text(page, text)
    _write_images(folder / "images.csv", fit, measurement)
    for name in FIGURES:
        if name in drawn:
            save_figure(drawn[name], folder / f"{name}.png")
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)


def _copies(fit: Fit) -> str:
    if fit.copies is None:
        return "Near-duplicates were not looked for."
    if sets := [size for size in np.bincount(fit.copies) if size > 1]:
        return f"{sum(sets)} images are near-duplicates, in {len(sets)} set(s)."
    return "No near-duplicates were found."


def _classes(fit: Fit, measurement: Measurement) -> list[dict[str, object]]:
    mistakes = measurement.confusion
    np.fill_diagonal(mistakes, 0)
    names, images, units = fit.examples.classes, np.bincount(fit.data.labels), fit.data.units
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


def _write_images(path: Path, fit: Fit, measurement: Measurement) -> None:
    examples, groups = fit.examples, pd.factorize(fit.data.groups)[0] + 1
    held_out = {
        row: [examples.classes[predicted], f"{confidence:.4f}"]
        for row, predicted, confidence in zip(
            measurement.rows, measurement.predicted, measurement.confidence, strict=True
        )
    }
    with csv_file(path) as file:
        write_row(file, ["path", "label", "group", "predicted", "confidence"])
        for row, label in enumerate(examples.classes[examples.labels]):
            write_row(file, [examples.name(row), label, groups[row], *held_out.get(row, ["", ""])])


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = as_text
    return environment.get_template("page.md.jinja")
