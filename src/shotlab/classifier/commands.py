"""What the commands do beyond `Classifier`: options, files and messages."""

import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from shotlab.classifier.csv_files import (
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
from shotlab.classifier.evaluation import Evaluation
from shotlab.classifier.flat_folders import check_tells_class
from shotlab.classifier.predictions import Outcome, Prediction
from shotlab.classifier.report.advice import near_chance
from shotlab.classifier.report.folder import EVALUATION, FIT, check_folder
from shotlab.classifier.roster import beside
from shotlab.core.hashing import file_digest
from shotlab.core.progress import Progress
from shotlab.core.storage import back_up, exclusive, kind_of, read_header, save_figure
from shotlab.errors import ShotlabError
from shotlab.inputs.files import REPORT_SUFFIX, image_files
from shotlab.inputs.given import given_examples
from shotlab.inputs.images import UnreadableError

log = logging.getLogger(__name__)

STDIN = Path("-")
Send = Callable[[list[Any]], None]


def fit(examples: Path, output: Path | None, extend: Path | None, **options: Any) -> None:
    """`options` are `Classifier`'s, or None where the command line has none."""
    if (output := output or extend) is None:
        raise ShotlabError("Name the classifier's file, as in --output parts.safetensors.")
    if extend and options.pop("model"):
        raise ShotlabError(f"{extend} has its own models. Leave --model out, or --extend.")
    check_output(output, "a classifier", is_classifier)
    check_folder(report := beside(output, REPORT_SUFFIX), FIT)
    with exclusive(output):
        if extend is None:
            classifier = _unfitted(**options).fit(examples)
        else:
            classifier = _loaded(extend, **options)
            earlier = len(classifier._layered("be extended").memory.features)
            added = len(classifier.extend(examples)._layered("").memory.features) - earlier
            if _same(output, extend):
                stored, given = read_header(extend, "classifier"), classifier.get_params()
                if not added and all(
                    given[key] in (None, stored[key]) for key in ("bits", "false_rejects")
                ):
                    print(f"{extend} has all these images already, and stays as it was.")
                    return
                # What is added cannot be taken out again, and the earlier images may be gone.
                print(f"The classifier as it was: {back_up(output)}")
        classifier._write(output)
        accuracy = classifier.measure(report)
    if len(classes := classifier.classes_) == 1:
        most = classifier._thresholds().most_novelty
        print(f'One class: an image is "{classes[0]}" up to a novelty of {most:.2f}, else unknown.')
    else:
        print(f"Balanced accuracy: {accuracy or 'not measured'}")
        if remark := near_chance(accuracy, len(classes)):
            print(remark)
    print(f"Classifier: {output}\nReport: {report / 'README.md'}")


def evaluate(
    labelled: Path, model: Path, good: str | None, output: Path | None, **options: Any
) -> None:
    from shotlab.classifier.report.evaluation_page import summary, write_evaluation

    output = output or beside(model, f".evaluation{REPORT_SUFFIX}")
    classifier = Classifier.load(model, **options)
    check_folder(output, EVALUATION)
    check_writable(output / "README.md", "--output")
    examples = given_examples(labelled, held_out=True)
    if good is None:
        check_tells_class(labelled, examples, one_class=len(classifier.classes_) == 1)
    if len(classifier.classes_) == 1 and good in examples.classes.tolist():
        classifier._fitted().classes = np.array([good])  # Its own name was only a folder's.
    evaluation = Evaluation(classifier._labelling(), classifier._thresholds(), examples, good)
    with exclusive(output / "README.md"):
        write_evaluation(output, evaluation)
    print(f"{summary(evaluation)}\n\nReport: {output / 'README.md'}")


def export(model: Path, output: Path | None, form: str, **options: Any) -> None:
    output = output or beside(model, f".{form}")
    if form == "onnx":
        check_output(output, "ONNX", lambda path: path.suffix == ".onnx" and not kind_of(path))
    check_writable(output, "--output")
    Classifier.load(model, device="cpu", **options).export(output, form)
    print(f"Wrote {output}")


def predict(
    queries: Sequence[Path],
    support: Path | None,
    model: str | None,
    output: Path | None,
    explain: Path | None,
    **options: Any,
) -> int:
    """Returns how many of the queries could not be read."""
    if output:
        _check_predictions(output, support)
    _check_queries(queries, output)
    if explain:
        _check_explain(explain, [*queries, *filter(None, [support])])
    if output is None:
        writer = Writer(_classifier(support, model, **options), explain)
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
        (send := partial(send_row, sys.stdout))(writer.columns)
        if STDIN in queries:
            return writer.answer_each(send)
        return writer.write(send, _images_in(queries), shown=not sys.stdout.isatty())
    with exclusive(output):
        writer = Writer(classifier := _classifier(support, model, **options), explain)
        command = [*_basis(support, classifier, Path(str(model))), explain]
        unfinished = Unfinished(output, command, writer.columns)
        with unfinished.writing(_images_in(queries)) as add:
            unreadable = writer.write(add, unfinished.waiting(_images_in(queries)))
        _check_predictions(output, support)  # Someone may have worked on it meanwhile.
        unfinished.finish()
    return unreadable


class Writer:
    """Turns images into rows, and into heat maps if there is a folder to `explain` in."""

    def __init__(self, classifier: Classifier, explain: Path | None) -> None:
        self.labelling, self.thresholds = classifier._labelling(), classifier._thresholds()
        self.explaining = explain and (classifier._layered("explain its answers"), explain)
        reasons = classifier.unknown_below is not None
        self.columns = COLUMNS + REASONS * reasons + NOVELTY * self.thresholds.by_rate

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
        send([cells[column] for column in self.columns])
        return True

    def _explain(self, outcome: Outcome, prediction: Prediction) -> None:
        if self.explaining:
            from shotlab.classifier.report.gallery import answered, gallery

            (network, folder), path = self.explaining, Path(str(outcome.source))
            # Images in different folders may share a name.
            key = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
            case = answered(network, outcome.square, prediction)
            save_figure(gallery([case]), folder / f"{path.stem[:60]}-{key}.png")


def _classifier(support: Path | None, model: str | None, **options: Any) -> Classifier:
    if support:
        return _unfitted(model=model, **options).fit(support)
    if model is None or not is_classifier(Path(model)):
        fault = f"There is no whole fitted classifier at {model}. " if model else ""
        raise ShotlabError(
            f"{fault}Give labelled images as --support, or a file from `shotlab fit` as --model."
        )
    return _loaded(Path(model), **options)


def _unfitted(**options: Any) -> Classifier:
    return Classifier(**{name: value for name, value in options.items() if value is not None})


def _loaded(
    path: Path,
    method: str | None,
    resolution: int | None,
    find_duplicates: bool = True,
    **options: Any,
) -> Classifier:
    """A stored classifier. Its method and its resolution cannot change."""
    classifier = Classifier.load(path, **options).set_params(find_duplicates=find_duplicates)
    for name, value in {"method": method, "resolution": resolution}.items():
        if value not in (None, fitted := getattr(classifier, name)):
            raise ShotlabError(
                f"{path} was fitted with a {name} of {fitted}. Leave the option out, or fit again "
                "with it."
            )
    return classifier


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
        lambda path: holds_predictions(path) and not (support and _same(path, support)),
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


def is_classifier(path: Path) -> bool:
    return kind_of(path) == "classifier"


def check_output(path: Path, what: str, replaceable: Callable[[Path], bool]) -> None:
    """Only an earlier output of the same kind is replaced. A pipe or a device is never opened."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or replaceable(path))):
        raise ShotlabError(f"{path} exists, and is not {what}. Give another --output.")
    check_writable(path, "--output")


def check_writable(path: Path, option: str) -> None:
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ShotlabError(f"Nothing can be written in {folder}. Give another {option}.")
