"""`shotlab fit`."""

from pathlib import Path
from shutil import copyfile

from shotlab.classifier.commands.checks import check_as_fitted, check_output, is_classifier
from shotlab.classifier.estimator import Classifier
from shotlab.classifier.report.advice import near_chance
from shotlab.classifier.report.folder import FIT, check_folder
from shotlab.core.storage import atomic
from shotlab.errors import ShotlabError
from shotlab.inputs.files import REPORT_SUFFIX


def fit(
    examples: Path,
    output: Path | None,
    extend: Path | None,
    *,
    models: list[str] | None,
    method: str | None,
    resolution: int | None,
    false_rejects: float | None,
    bits: int | None,
    find_duplicates: bool,
) -> None:
    earlier = None
    if output is None:
        if extend is None:
            raise ShotlabError("Name the classifier's file, as in --output parts.safetensors.")
        # What is added cannot be taken out again, and the earlier images may be gone.
        output, earlier = extend, extend.with_stem(f"{extend.stem}.before")
        check_output(earlier, "a classifier", is_classifier)
    check_output(output, "a classifier", is_classifier)
    report = output.with_name(output.name.removesuffix(".safetensors") + REPORT_SUFFIX)
    check_folder(report, FIT)
    if extend is None:
        classifier = Classifier(
            models or None,
            method=method or "layers",
            resolution=resolution,
            false_rejects=false_rejects,
            bits=bits,
            find_duplicates=find_duplicates,
        ).fit(examples)
    elif models:
        raise ShotlabError(f"{extend} has its own models. Leave --model out, or --extend.")
    else:
        classifier = Classifier.load(extend, false_rejects=false_rejects, bits=bits)
        check_as_fitted(classifier, extend, method=method, resolution=resolution)
        classifier.set_params(find_duplicates=find_duplicates).extend(examples)
    if earlier:
        with atomic(earlier) as scratch:
            copyfile(output, scratch)
        print(f"The classifier as it was: {earlier}")
    classifier.save(output)
    accuracy = classifier.measure(report)
    if len(classes := classifier.classes_) == 1:
        most = classifier._thresholds().most_novelty
        print(f'One class: an image is "{classes[0]}" up to a novelty of {most:.2f}, else unknown.')
    else:
        print(f"Balanced accuracy: {accuracy or 'not measured'}")
        if remark := near_chance(accuracy, len(classes)):
            print(remark)
    print(f"Classifier: {output}\nReport: {report / 'README.md'}")
