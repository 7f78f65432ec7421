"""What `shotlab fit`, `predict` and `export` do beyond `Classifier`: files, messages, status."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from shotlab.classifier.csv_output import csv_file, write_row
from shotlab.classifier.estimator import DEFAULT_MODEL, Classifier
from shotlab.classifier.inputs.files import REPORT_SUFFIX, image_files
from shotlab.classifier.inputs.images import UnreadableError
from shotlab.errors import ShotlabError
from shotlab.progress import Progress
from shotlab.storage import kind_of

log = logging.getLogger(__name__)

COLUMNS = ["path", "label", "confidence"]


def fit(
    examples: Path,
    output: Path,
    models: Sequence[str],
    resolution: int | None,
    *,
    find_duplicates: bool,
) -> None:
    _check_output(output, "a classifier", replaceable=kind_of(output) == "classifier")
    report = output.with_name(output.name.removesuffix(".safetensors") + REPORT_SUFFIX)
    classifier = Classifier(
        models or DEFAULT_MODEL, resolution=resolution, find_duplicates=find_duplicates
    ).fit(examples)
    classifier.save(output)
    accuracy = classifier.measure(report) or "not measured"
    print(f"Balanced accuracy: {accuracy}")
    print(f"Classifier: {output}\nReport: {report / 'README.md'}")


def predict(
    queries: Sequence[Path],
    support: Path | None,
    model: str | None,
    resolution: int | None,
    unknown_below: float | None,
    output: Path | None,
) -> int:
    """Returns how many of the queries could not be read."""
    if output:
        is_support = support is not None and support.resolve() == output.resolve()
        replaceable = _holds_predictions(output) and not is_support
        _check_output(output, "an earlier CSV of predictions", replaceable=replaceable)
    images = _images_in(queries)
    classifier = _classifier(support, model, resolution, unknown_below)
    outcomes, unreadable = classifier._stream(images), 0
    columns = COLUMNS if unknown_below is None else [*COLUMNS, "best_class", "reason"]
    shown = output is not None or not sys.stdout.isatty()  # Else the rows show the progress.
    with csv_file(output) as file, Progress("Labelling", 0, unit="images", shown=shown) as progress:
        write_row(file, columns)
        for done, one in enumerate(outcomes, 1):
            if isinstance(one, UnreadableError):
                log.error("%s", one)
                unreadable += 1
            else:
                cells = [one.source, one.label(unknown_below), f"{one.probabilities.max():.4f}"]
                write_row(file, [*cells, one.best, one.doubt(unknown_below)][: len(columns)])
            progress.update(done)
    return unreadable


def export(model: Path, output: Path) -> None:
    _check_output(output, "ONNX", replaceable=output.suffix == ".onnx" and not kind_of(output))
    Classifier.load(model).export(output)
    print(f"Wrote {output}")


def _classifier(
    support: Path | None, model: str | None, resolution: int | None, unknown_below: float | None
) -> Classifier:
    if support:
        chosen = model or DEFAULT_MODEL
        return Classifier(chosen, resolution=resolution, unknown_below=unknown_below).fit(support)
    if model is None or kind_of(Path(model)) != "classifier":
        fault = f"There is no whole fitted classifier at {model}. " if model else ""
        raise ShotlabError(
            f"{fault}Give labelled images as --support, or a file from `shotlab fit` as --model."
        )
    classifier = Classifier.load(model, unknown_below=unknown_below)
    if resolution not in (None, classifier.resolution):
        raise ShotlabError(
            f"{model} was fitted at a resolution of {classifier.resolution}. Leave the option "
            "out, or fit again with it."
        )
    return classifier


def _images_in(queries: Sequence[Path]) -> Iterator[Path]:
    """A named file is always tried. A folder is walked as the labelling goes."""
    empty = [path for path in queries if path.is_dir() and not any(image_files(path))]
    if len(empty) == len(queries):
        raise ShotlabError(f"There is no image in {empty[0]}. Check the path.")
    for folder in empty:
        log.warning("There is no image in %s.", folder)
    return chain.from_iterable(image_files(path) if path.is_dir() else [path] for path in queries)


def _holds_predictions(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(header := ",".join(COLUMNS).encode())) == header


def _check_output(path: Path, what: str, *, replaceable: bool) -> None:
    """Refuse before the work is done, and replace only an earlier output of the same kind."""
    if path.exists() and not (path.is_file() and (replaceable or not path.stat().st_size)):
        raise ShotlabError(f"{path} exists, and is not {what}. Give another --output.")
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ShotlabError(f"Nothing can be written in {folder}. Give another --output.")
