"""`shotlab predict`: images to rows, heat maps and maps, without the loss of earlier work."""

import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from shotlab.classifier.commands import loaded, unfitted
from shotlab.classifier.csv_files import (
    BOX,
    COLUMNS,
    NOVELTY,
    REASONS,
    Unfinished,
    as_cell,
    check_unedited,
    holds_predictions,
    labels_in,
    send_row,
)
from shotlab.classifier.estimator import Classifier
from shotlab.classifier.outputs import check_output, check_writable, is_classifier, same_file
from shotlab.classifier.predictions import Outcome, Prediction
from shotlab.core.hashing import file_digest
from shotlab.core.progress import Progress
from shotlab.core.storage import atomic, exclusive, save_figure
from shotlab.errors import ShotlabError
from shotlab.inputs.files import image_files
from shotlab.inputs.given import given_examples
from shotlab.inputs.images import UnreadableError

log = logging.getLogger(__name__)

STDIN = Path("-")
# A map's file has so many levels of grey for each unit of novelty.
GREYS = 32
Send = Callable[[list[Any]], None]


class Extras(NamedTuple):
    """The folders for heat maps and for maps, and whether the rows have boxes."""

    explain: Path | None
    maps: Path | None
    boxes: bool


def predict(
    queries: Sequence[Path],
    support: Path | None,
    model: str | None,
    output: Path | None,
    extras: Extras,
    **options: Any,
) -> int:
    """Returns how many of the queries could not be read."""
    if output:
        _check_predictions(output, support)
    _check_queries(queries, output)
    for option, folder in {"--explain": extras.explain, "--maps": extras.maps}.items():
        if folder:
            _check_pictures(folder, option, [*queries, *filter(None, [support])])
    if output is None:
        writer = Writer(_classifier(support, model, **options), extras)
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
        (send := partial(send_row, sys.stdout))(writer.columns)
        if STDIN in queries:
            return writer.answer_each(send)
        return writer.write(send, _images_in(queries), shown=not sys.stdout.isatty())
    with exclusive(output):
        writer = Writer(classifier := _classifier(support, model, **options), extras)
        command = [*_basis(support, classifier, Path(str(model))), *extras]
        unfinished = Unfinished(output, command, writer.columns)
        with unfinished.writing(_images_in(queries)) as add:
            unreadable = writer.write(add, unfinished.waiting(_images_in(queries)))
        _check_predictions(output, support)  # Someone may have worked on it meanwhile.
        unfinished.finish()
    return unreadable


class Writer:
    """Turns images into rows, and into the pictures that `extras` asks for."""

    def __init__(self, classifier: Classifier, extras: Extras) -> None:
        explain, self.maps, locating = (
            extras.explain,
            extras.maps,
            extras.boxes or bool(extras.maps),
        )
        self.labelling = classifier._labelling(locating=locating)
        self.thresholds = classifier._thresholds()
        self.explaining = explain and (classifier._layered("explain its answers"), explain)
        reasons = classifier.unknown_below is not None
        self.columns = (
            COLUMNS + REASONS * reasons + NOVELTY * self.thresholds.by_novelty + BOX * locating
        )

    def write(self, send: Send, images: Iterable[Path], *, shown: bool = True) -> int:
        unreadable = 0
        with Progress("Labelling", 0, unit="images", shown=shown) as progress:
            for done, outcome in enumerate(self.labelling(images), 1):
                unreadable += not self._wrote(send, outcome)
                progress.update(done)
        return unreadable

    def answer_each(self, send: Send) -> int:
        """Every path on standard input gets a row, so that no caller waits in vain."""
        unreadable = 0
        for line in sys.stdin.buffer:
            if name := os.fsdecode(line.rstrip(b"\r\n")):
                (outcome,) = self.labelling([Path(name)])
                if not self._wrote(send, outcome):
                    send([name] + [""] * (len(self.columns) - 1))
                    unreadable += 1
        return unreadable

    def _wrote(self, send: Send, outcome: Outcome | UnreadableError) -> bool:
        if isinstance(outcome, UnreadableError):
            log.error("%s", outcome)
            return False
        one = self.thresholds.decide(outcome.probabilities, outcome.novelty)
        self._explain(outcome, one)
        numbers = {"confidence": f"{one.confidence:.4f}", "novelty": f"{one.novelty:.3f}"}
        cells = one._asdict() | numbers | {"path": outcome.source}
        if place := outcome.place:
            cells |= dict(zip(BOX, [*(place.box or [""] * 4), place.area], strict=True))
            if self.maps:
                greys = (GREYS * place.map).clip(max=255).round().astype("uint8")
                with atomic(_picture_of(outcome, self.maps, ".map.png")) as scratch:
                    Image.fromarray(greys).save(scratch, "PNG")
        send([cells[column] for column in self.columns])
        return True

    def _explain(self, outcome: Outcome, prediction: Prediction) -> None:
        if self.explaining:
            from shotlab.classifier.report.gallery import answered, gallery

            network, folder = self.explaining
            case = answered(network, outcome.square, prediction)
            save_figure(gallery([case]), _picture_of(outcome, folder, ".png"))


def _picture_of(outcome: Outcome, folder: Path, suffix: str) -> Path:
    """Images in different folders may share a name, so it has a digest of the path too."""
    key = hashlib.sha256(os.fsencode(path := Path(str(outcome.source)))).hexdigest()[:8]
    return folder / f"{path.stem[:60]}-{key}{suffix}"


def _classifier(support: Path | None, model: str | None, **options: Any) -> Classifier:
    if support:
        return unfitted(model=model, **options).fit(support)
    if model is None or not is_classifier(Path(model)):
        fault = f"There is no whole fitted classifier at {model}. " if model else ""
        raise ShotlabError(
            f"{fault}Give labelled images as --support, or a file from `shotlab fit` as --model."
        )
    return loaded(Path(model), **options)


def _basis(support: Path | None, classifier: Classifier, model: Path) -> list[object]:
    """All that a row depends on, but for its image."""
    files = [model] if model.is_file() else sorted(filter(Path.is_file, model.glob("*")))
    basis: list[object] = [classifier.get_params() | {"device": None}]
    if support:
        examples = given_examples(support)
        files += [Path(str(source)) for source in examples.sources]
        basis += [examples.classes[examples.labels].tolist(), examples.groups.tolist()]
    return [*basis, *map(file_digest, files)]


def _check_predictions(output: Path, support: Path | None) -> None:
    check_output(
        output,
        "an earlier CSV of predictions with no column added",
        lambda path: holds_predictions(path) and not (support and same_file(path, support)),
    )
    check_unedited(output)


def _check_queries(queries: Sequence[Path], output: Path | None) -> None:
    if STDIN in queries and (len(queries) > 1 or output):
        raise ShotlabError(
            "`-` reads paths from standard input, and answers on standard output.\n"
            "Give it with no other image and no --output."
        )
    empty = [path for path in queries if path.is_dir() and not any(image_files(path))]
    if len(empty) == len(queries):
        raise ShotlabError(f"There is no image in {empty[0]}. Check the path.")
    if output and (lacking := [path for path in queries if not path.exists()] + empty):
        left_out = labels_in(output).keys() - map(as_cell, _images_in(queries))
        if left_out or len(lacking) == len(queries):
            raise ShotlabError(
                f"There is no image at {lacking[0]}, so nothing was written to {output}. Check "
                "the path."
            )
    for folder in empty:
        log.warning("There is no image in %s.", folder)


def _check_pictures(folder: Path, option: str, inputs: Sequence[Path]) -> None:
    check_writable(folder / "picture", option)
    for given in inputs:
        if folder.resolve().is_relative_to(given.resolve()):
            raise ShotlabError(
                f"Pictures in {folder} would be taken for images of {given}. Give another "
                f"{option}, outside that folder."
            )


def _images_in(queries: Sequence[Path]) -> Iterator[Path]:
    """A named file is always tried. A folder is walked as the labelling goes."""
    return chain.from_iterable(image_files(path) if path.is_dir() else [path] for path in queries)
