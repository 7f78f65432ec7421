"""What `fit`, `evaluate` and `export` do beyond `Classifier`: options, files and messages."""

from pathlib import Path
from typing import Any

import numpy as np

from shotlab.classifier.estimator import Classifier
from shotlab.classifier.flat_folders import check_tells_class
from shotlab.classifier.outputs import check_output, check_writable, is_classifier, same_file
from shotlab.classifier.report import advice
from shotlab.classifier.report.folder import EVALUATION, FIT, check_folder
from shotlab.classifier.roster import beside
from shotlab.core.storage import back_up, exclusive, kind_of, read_header
from shotlab.errors import ShotlabError
from shotlab.inputs.crop import Crop
from shotlab.inputs.files import REPORT_SUFFIX
from shotlab.inputs.given import given_examples


def fit(
    examples: Path | None,
    output: Path | None,
    extend: Path | None,
    remove: Path | None,
    **options: Any,
) -> None:
    """`options` are `Classifier`'s, or None where the command line has none."""
    if extend is None and remove:
        raise ShotlabError("--remove takes images out of a classifier. Name it as --extend.")
    if extend is None and examples is None:
        raise ShotlabError("Give the labelled images: a folder of classes, or a CSV.")
    if (output := output or extend) is None:
        raise ShotlabError("Name the classifier's file, as in --output parts.safetensors.")
    if extend and options.pop("model"):
        raise ShotlabError(f"{extend} has its own models. Leave --model out, or --extend.")
    check_output(output, "a classifier", is_classifier)
    check_folder(report := beside(output, REPORT_SUFFIX), FIT)
    with exclusive(output):
        if extend is None:
            classifier = unfitted(**options).fit(examples)
            if is_classifier(output) and read_header(output, "classifier").get("extended"):
                print(f"The classifier as it was: {back_up(output)}")
        else:
            classifier = loaded(extend, **options)
            earlier, stored = _contents(classifier), read_header(extend, "classifier")
            classifier.extend(examples, remove=remove)
            if same_file(output, extend):
                same_options = classifier._stored_options().items() <= stored.items()
                if same_options and _contents(classifier) == earlier:
                    print(f"{extend} has all these images already, and stays as it was.")
                    return
                # The images that it had may be gone from the disk.
                print(f"The classifier as it was: {back_up(output)}")
        assert classifier._fit
        accuracy = classifier._frozen().estimate = classifier._fit.measurement.accuracy()
        classifier._write(output)
        classifier.measure(report)
    print(*advice.verdict(classifier._fit, accuracy, classifier._thresholds()), sep="\n")
    print(f"Classifier: {output}\nReport: {report / 'README.md'}")


def evaluate(
    labelled: Path,
    model: Path,
    good: str | None,
    defects_passed: float | None,
    output: Path | None,
    **options: Any,
) -> None:
    from shotlab.classifier.evaluation import Evaluation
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
    evaluation = Evaluation(
        classifier._labelling(), classifier._thresholds(), examples, good, defects_passed
    )
    with exclusive(output / "README.md"):
        write_evaluation(output, evaluation)
    print(f"{summary(evaluation)}\n\nReport: {output / 'README.md'}")


def export(model: Path, output: Path | None, form: str, boxes: bool, **options: Any) -> None:
    output = output or beside(model, f".{form}")
    if form == "onnx":
        check_output(output, "ONNX", lambda path: path.suffix == ".onnx" and not kind_of(path))
    check_writable(output, "--output")
    Classifier.load(model, device="cpu", **options).export(output, form, boxes=boxes)
    print(f"Wrote {output}")


def unfitted(**options: Any) -> Classifier:
    return Classifier(**{name: value for name, value in options.items() if value is not None})


def loaded(
    path: Path,
    method: str | None,
    resolution: int | None,
    crop: str | None,
    fast: bool,
    find_duplicates: bool = True,
    **options: Any,
) -> Classifier:
    """A stored classifier. What its features depend on cannot change."""
    classifier = Classifier.load(path, **options).set_params(find_duplicates=find_duplicates)
    given = {
        "method": method,
        "resolution": resolution,
        "crop": Crop.of(crop),
        "fast": fast or None,
    }
    for name, value in given.items():
        if value not in (None, fitted := getattr(classifier, name)):
            how = f"with a {name} of {fitted}" if fitted else f"without --{name}"
            raise ShotlabError(
                f"{path} was fitted {how}. Leave the option out, or fit again with it."
            )
    return classifier


def _contents(classifier: Classifier) -> object:
    """It differs if `extend` has changed the images, their labels or the rule of the threshold."""
    network = classifier._layered("be extended")
    labels = network.classes[network.memory.roster.labels].tolist()
    return labels, network.memory.checksums().tolist(), network.by_rank
