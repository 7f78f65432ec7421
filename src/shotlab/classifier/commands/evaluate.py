"""`shotlab evaluate`."""

from pathlib import Path

import numpy as np

from shotlab.classifier.commands.checks import check_writable
from shotlab.classifier.estimator import Classifier
from shotlab.classifier.evaluation import Evaluation
from shotlab.classifier.report.evaluation_page import summary, write_evaluation
from shotlab.classifier.report.folder import EVALUATION, check_folder
from shotlab.inputs.files import REPORT_SUFFIX
from shotlab.inputs.given import given_examples


def evaluate(
    labelled: Path,
    model: Path,
    good: str | None,
    output: Path | None,
    *,
    unknown_below: float | None,
    false_rejects: float | None,
    bits: int | None,
) -> None:
    name = model.name.removesuffix(".safetensors")
    output = output or model.with_name(f"{name}.evaluation{REPORT_SUFFIX}")
    classifier = Classifier.load(
        model, unknown_below=unknown_below, false_rejects=false_rejects, bits=bits
    )
    check_folder(output, EVALUATION)
    check_writable(output / "README.md", "--output")
    examples = given_examples(labelled, held_out=True)
    if len(classifier.classes_) == 1 and good in examples.classes.tolist():
        classifier._fitted().classes = np.array([good])  # Its own name was only a folder's.
    evaluation = Evaluation(classifier._labelling(), classifier._thresholds(), examples, good)
    write_evaluation(output, evaluation)
    print(f"{summary(evaluation)}\n\nReport: {output / 'README.md'}")
