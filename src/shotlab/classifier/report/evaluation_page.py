"""What `evaluate` prints, and the page that it writes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from shotlab.classifier.evaluation import Evaluation, Inspection
from shotlab.classifier.fitting.measurement import Accuracy
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.report import advice, figures
from shotlab.classifier.report.folder import EVALUATION, rendered, write_folder
from shotlab.classifier.report.gallery import MOST_SHOWN, answered, gallery
from shotlab.inputs.images import read

MOST_PRINTED = 12


class Setting(NamedTuple):
    option: str
    value: float
    most_novelty: float
    found: Inspection

    def cells(self) -> list[str]:
        given = f"{self.option} {self.value:g}"
        return [given, f"{self.most_novelty:.2f}", *map(_percent, self.found)]


SETTING_COLUMNS = ["Option", "Most novelty", "Defects passed (%)", "Good parts rejected (%)"]


def summary(evaluation: Evaluation) -> str:
    lines = _headlines(evaluation)
    if max((confusion := evaluation.confusion).shape) <= MOST_PRINTED:
        rows = [[name, *counts] for name, counts in confusion.iterrows()]
        headers = ["labelled \\ answered", *confusion.columns]
        lines += ["", tabulate(rows, headers, disable_numparse=[0])]
    coverage = advice.coverage_rows(evaluation.by_best_class)
    lines += ["", tabulate(coverage, advice.COVERAGE_COLUMNS, disable_numparse=True)]
    if settings := [setting.cells() for setting in _settings(evaluation)]:
        lines += ["", tabulate(settings, SETTING_COLUMNS, disable_numparse=True)]
    return "\n".join(lines)


def write_evaluation(folder: Path, evaluation: Evaluation) -> None:
    examples, labelling = evaluation.examples, evaluation.labelling
    network = labelling.network
    confusion, settings = evaluation.confusion, list(_settings(evaluation))
    names = dict(zip(evaluation.known, figures.short_names(evaluation.known), strict=True))
    labels, answers = (
        [names.get(name) or figures.short_names([name], numbered=False)[0] for name in axis]
        for axis in confusion.axes
    )
    drawn = {"confusion": figures.confusion(confusion.to_numpy(), labels, answers)}
    shown = evaluation.errors[:MOST_SHOWN]
    cases = [
        answered(
            network,
            read(examples.sources[row], network.resolution, labelling.bits, network.crop),
            evaluation.predictions[row],
            evaluation.truth[row],
        )
        for row in shown
    ]
    if cases:
        drawn["errors"] = gallery(cases)
    if evaluation.auroc is not None:
        curves = {
            option: np.array([_means(one.found) for one in settings if one.option == option])
            for option in dict.fromkeys(one.option for one in settings)
        }
        now = _means(evaluation.inspection(evaluation.thresholds))
        drawn["inspection"] = figures.inspection(curves, now)
    page = rendered(
        "evaluation",
        title=EVALUATION,
        evaluation=evaluation,
        headlines=_headlines(evaluation),
        confusion=confusion,
        coverage=advice.coverage_rows(evaluation.by_best_class),
        coverage_columns=advice.COVERAGE_COLUMNS,
        shrinking=advice.shrinking(examples.sources, network),
        columns=SETTING_COLUMNS,
        settings=settings,
        errors=list(zip(shown, cases, strict=True)),
        drawn=drawn,
    )
    write_folder(folder, page, drawn, _images(evaluation))


def _headlines(evaluation: Evaluation) -> list[str]:
    accuracy = evaluation.accuracy()
    # With one class, each kind of defect would count as much as the good parts.
    lines = [f"Balanced accuracy: {accuracy}"] * (len(evaluation.known) > 1)
    if remark := advice.near_chance(accuracy, len(evaluation.known)):
        lines.append(remark)
    if evaluation.good is not None:
        passed, rejected = evaluation.inspection(evaluation.thresholds)
        lines.append(f"Defects passed: {passed or 'there are none to measure on'}")
        lines.append(f"Good parts rejected: {rejected or 'there are none to measure on'}")
    if evaluation.auroc is not None:
        lines.append(f"AUROC of good parts against defects: {evaluation.auroc:.3f}")
    return [*lines, *_against_fit(evaluation), *_chosen(evaluation)]


def _against_fit(evaluation: Evaluation) -> Iterator[str]:
    """A remark if the result lies outside the interval that `fit` gave for the same thing."""
    network, most = evaluation.labelling.network, evaluation.thresholds.most_novelty
    if len(evaluation.known) == 1:
        what, expected = "share of good parts rejected", advice.rejected(network, most)
        found = evaluation.inspection(evaluation.thresholds).good_rejected
    elif network.estimate and np.isin(evaluation.known, evaluation.truth).all():
        what, expected = "accuracy with no threshold", network.estimate[1:]
        found = evaluation.by_best_class.accuracy()
    else:
        return
    if found and expected and not expected[0] - 1e-6 <= found.mean <= expected[1] + 1e-6:
        yield (
            f"The {what}, {found.mean:.1f}%, lies outside the interval of `fit`, {expected[0]:.1f} "
            f"to {expected[1]:.1f}. These images may be few, or taken in another way."
        )


def _chosen(evaluation: Evaluation) -> Iterator[str]:
    """The threshold for `--defects-passed`, and its cost."""
    if (share := evaluation.defects_passed) is None:
        return
    passed, rejected = evaluation.inspection(thresholds := evaluation.passing(share))
    option = f"--most-novelty {thresholds.most_novelty:g}"
    if share * ((count := evaluation.defects) + 1) < 1 - 1e-6:
        needed = f": that needs {math.ceil(1 / share - 1 - 1e-6)} defects" if share else ""
        yield f"{count} defects cannot show that at most {100 * share:g}% pass{needed}."
        share = round(1 / (count + 1), 3)
    yield f"To pass at most {100 * share:g}% of defects: {option}"
    yield f"Defects passed at that threshold: {passed}"
    yield f"Good parts rejected at that threshold: {rejected or 'there are none to measure on'}"


def _settings(evaluation: Evaluation) -> Iterator[Setting]:
    """Each option in turn is varied, with the other as it was given."""
    if evaluation.good is None:
        return
    network, given = evaluation.labelling.network, evaluation.thresholds._replace(rejects=True)
    if len(evaluation.known) > 1:
        best = evaluation.known[evaluation.probabilities.argmax(1)] == evaluation.good
        confidence = evaluation.probabilities.max(1)
        for least in advice.least_confidences(confidence[best] if best.any() else confidence):
            found = evaluation.inspection(given._replace(least_confidence=least))
            yield Setting("--unknown-below", least, given.most_novelty, found)
    if isinstance(network, LayeredNetwork):
        for rate in advice.RATES:
            most = network.most_novelty(rate)
            found = evaluation.inspection(given._replace(most_novelty=most))
            yield Setting("--false-rejects", rate, most, found)


def _images(evaluation: Evaluation) -> Iterator[list[object]]:
    yield ["path", "label", "predicted", "confidence", "best_class", "reason", "novelty"]
    for row, one in enumerate(evaluation.predictions):
        answer = [one.label, f"{one.confidence:.4f}", one.best_class, one.reason]
        yield [evaluation.names[row], evaluation.truth[row], *answer, f"{one.novelty:.3f}"]


def _means(found: Inspection) -> tuple[float, float]:
    passed, rejected = (share.mean if share else np.nan for share in found)
    return passed, rejected


def _percent(share: Accuracy | None) -> str:
    return f"{share.mean:.1f} ({share.low:.0f} to {share.high:.0f})" if share else ""
