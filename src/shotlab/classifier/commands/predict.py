"""`shotlab predict`."""

import hashlib
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse
from pathlib import Path
from typing import TextIO

from shotlab.classifier.commands.checks import (
    check_as_fitted,
    check_output,
    check_writable,
    is_classifier,
)
from shotlab.classifier.csv_output import csv_file, write_row
from shotlab.classifier.csv_resume import (
    COLUMNS,
    NOVELTY,
    REASONS,
    Unfinished,
    holds_predictions,
    stamp,
)
from shotlab.classifier.estimator import Classifier
from shotlab.classifier.predictions import Outcome, Prediction
from shotlab.core.progress import Progress
from shotlab.core.storage import save_figure
from shotlab.errors import ShotlabError
from shotlab.inputs.files import image_files
from shotlab.inputs.given import given_examples
from shotlab.inputs.images import UnreadableError

log = logging.getLogger(__name__)

STDIN = Path("-")


def predict(
    queries: Sequence[Path],
    support: Path | None,
    settings: Classifier,
    method: str | None,
    output: Path | None,
    explain: Path | None,
) -> int:
    """Returns how many of the queries could not be read. `settings` holds the other options."""

    def check() -> None:
        if output:
            check_output(
                output,
                "an earlier CSV of predictions with no column added",
                lambda path: holds_predictions(path) and not (support and _same(path, support)),
            )

    check()
    _check_queries(queries, output)
    if explain:
        _check_explain(explain, [*queries, *filter(None, [support])])
    classifier = _classifier(support, settings, method)
    writer = Writer(classifier, explain)
    if output is None:
        with csv_file(None) as file:
            write_row(file, writer.columns)
            if STDIN in queries:
                return writer.answer_each(file)
            return writer.write(file, _images_in(queries), shown=not sys.stdout.isatty())
    unfinished = Unfinished(
        output, [_basis(support, classifier, settings), explain], writer.columns
    )
    with unfinished.writing(_images_in(queries)) as file:
        unreadable = writer.write(file, filterfalse(unfinished.is_done, _images_in(queries)))
    check()  # Someone may have worked on the earlier file meanwhile.
    unfinished.finish()
    return unreadable


class Writer:
    """Each row leaves the process as soon as it is known."""

    def __init__(self, classifier: Classifier, explain: Path | None) -> None:
        self.labelling, self.thresholds = classifier._labelling(), classifier._thresholds()
        self.explaining = explain and (classifier._layered("explain its answers"), explain)
        reasons = classifier.unknown_below is not None
        self.columns = COLUMNS + REASONS * reasons + NOVELTY * self.thresholds.by_rate

    def write(self, file: TextIO, images: Iterable[Path], *, shown: bool = True) -> int:
        unreadable = 0
        with Progress("Labelling", 0, unit="images", shown=shown) as progress:
            for done, outcome in enumerate(self.labelling(images), 1):
                unreadable += not self._wrote(file, outcome)
                progress.update(done)
        return unreadable

    def answer_each(self, file: TextIO) -> int:
        """Every path on standard input gets a row, so that no caller waits in vain."""
        file.flush()
        unreadable = 0
        for line in sys.stdin.buffer:
            if name := os.fsdecode(line.rstrip(b"\r\n")):
                (outcome,) = self.labelling([Path(name)])
                if not self._wrote(file, outcome):
                    write_row(file, [name] + [""] * (len(self.columns) - 1))
                    file.flush()
                    unreadable += 1
        return unreadable

    def _wrote(self, file: TextIO, outcome: Outcome | UnreadableError) -> bool:
        if isinstance(outcome, UnreadableError):
            log.error("%s", outcome)
            return False
        one = self.thresholds.decide(outcome.probabilities, outcome.novelty)
        self._explain(outcome, one)
        numbers = {"confidence": f"{one.confidence:.4f}", "novelty": f"{one.novelty:.3f}"}
        cells = one._asdict() | numbers | {"path": outcome.source}
        write_row(file, [cells[column] for column in self.columns])
        file.flush()
        return True

    def _explain(self, outcome: Outcome, prediction: Prediction) -> None:
        if self.explaining:
            from shotlab.classifier.report.gallery import answered, gallery

            (network, folder), path = self.explaining, Path(str(outcome.source))
            # Images in different folders may share a name.
            key = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
            case = answered(network, outcome.square, prediction)
            save_figure(gallery([case]), folder / f"{path.stem[:60]}-{key}.png")


def _classifier(support: Path | None, settings: Classifier, method: str | None) -> Classifier:
    if support:
        return settings.set_params(method=method or settings.method).fit(support)
    model = settings.model
    if model is None or not is_classifier(Path(str(model))):
        fault = f"There is no whole fitted classifier at {model}. " if model else ""
        raise ShotlabError(
            f"{fault}Give labelled images as --support, or a file from `shotlab fit` as --model."
        )
    classifier = Classifier.load(
        str(model),
        unknown_below=settings.unknown_below,
        false_rejects=settings.false_rejects,
        bits=settings.bits,
    )
    check_as_fitted(classifier, model, method=method, resolution=settings.resolution)
    return classifier


def _basis(support: Path | None, classifier: Classifier, settings: Classifier) -> list[object]:
    """All that a row depends on, but for its image."""
    model = Path(str(settings.model))
    files = [model] if model.is_file() else sorted(filter(Path.is_file, model.glob("*")))
    basis: list[object] = [classifier.get_params(), Path.cwd()]
    if support:
        examples = given_examples(support)
        files += [Path(str(source)) for source in examples.sources]
        basis += [examples.classes[examples.labels].tolist(), examples.groups.tolist()]
    return [*basis, *map(stamp, files)]


def _check_queries(queries: Sequence[Path], output: Path | None) -> None:
    if STDIN in queries and (len(queries) > 1 or output):
        raise ShotlabError(
            "`-` reads paths from standard input, and answers on standard output.\n"
            "Give it with no other image and no --output."
        )
    empty = [path for path in queries if path.is_dir() and not any(image_files(path))]
    if len(empty) == len(queries):
        raise ShotlabError(f"There is no image in {empty[0]}. Check the path.")
    for folder in empty:
        log.warning("There is no image in %s.", folder)


def _check_explain(folder: Path, inputs: Sequence[Path]) -> None:
    check_writable(folder / "heat map", "--explain")
    for given in inputs:
        if folder.resolve().is_relative_to(given.resolve()):
            raise ShotlabError(
                f"Heat maps in {folder} would be taken for images of {given}. Give another "
                "--explain, outside that folder."
            )


def _images_in(queries: Sequence[Path]) -> Iterator[Path]:
    """A named file is always tried. A folder is walked as the labelling goes."""
    return chain.from_iterable(image_files(path) if path.is_dir() else [path] for path in queries)


def _same(path: Path, other: Path) -> bool:
    return path.resolve() == other.resolve()
