"""What a measurement means, and what to try next."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from shotlab.classifier.fitting.measurement import Accuracy, Measurement
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.layered.novelty import reject_range
from shotlab.classifier.network import Labeller
from shotlab.classifier.predictions import Thresholds
from shotlab.classifier.training import Fit
from shotlab.inputs.crop import region
from shotlab.inputs.images import Source, UnreadableError, listing, read_sized
from shotlab.markup import as_text

# With fewer groups a class, more images are usually the surest gain.
FEW_GROUPS = 20
WIDE, GOOD = 20, 95
# Images that are shrunk by this factor or more get a remark.
MUCH_SHRUNK = 2
# The rates of false rejects that the reports' tables show.
RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
COVERAGE_COLUMNS = ["Least confidence", "Images labelled (%)", "Accuracy on them (%)"]


def verdict(fit: Fit, accuracy: Accuracy | None, thresholds: Thresholds) -> Iterator[str]:
    """The lines that `fit` prints."""
    classes, most = fit.roster.classes, thresholds.most_novelty
    if len(classes) == 1:
        yield f'One class: an image is "{classes[0]}" up to a novelty of {most:.3f}, else unknown.'
    else:
        measured = len(np.unique(fit.measurement.data.labels))
        part = f", for {measured} of the {len(classes)} classes" * (0 < measured < len(classes))
        yield f"Balanced accuracy: {accuracy or 'not measured'}{part}"
        yield from filter(None, [near_chance(accuracy, len(classes))])
    if thresholds.by_novelty and (span := rejected(fit.network, most)):
        yield "False rejects on new images: {:.1f}% to {:.1f}% (95% interval)".format(*span)
    if thresholds.by_novelty and (odd := odd_images(fit, most)):
        yield "Unlike the others, so check for a defect, and take it out with --remove:"
        yield listing([f"  {name} (novelty {novelty:.2f})" for name, novelty in odd])


def rejected(network: Labeller, most_novelty: float) -> tuple[float, float] | None:
    """The 95% interval of the known classes' new images above the threshold, in percent."""
    if not (isinstance(network, LayeredNetwork) and len(network.usual.rows)):
        return None
    return reject_range(network.usual.scores.numpy(), network.usual.weights.numpy(), most_novelty)


def odd_images(fit: Fit, most_novelty: float) -> list[tuple[str, float]]:
    """The fitted images that would be rejected, at the default threshold too. Strangest first."""
    if not isinstance(network := fit.network, LayeredNetwork):
        return []
    limit, usual = max(most_novelty, network.most_novelty(None)), network.usual
    scored = sorted(zip(usual.scores.tolist(), usual.rows.tolist(), strict=True), reverse=True)
    return [(fit.roster.names[row], score) for score, row in scored if score > limit]


def shrinking(sources: Sequence[Source], network: Labeller) -> str:
    """A remark if the images are shrunk much, judged by a few that can still be read."""
    sides = []
    for source in sources[:: 1 + len(sources) // 9]:
        with suppress(UnreadableError):
            size = read_sized(source, network.resolution, network.bits, network.crop)[1]
            left, top, right, bottom = region(network.crop, size)
            sides.append(max(right - left, bottom - top))
    if not sides or (factor := (side := np.median(sides)) / network.resolution) < MUCH_SHRUNK:
        return ""
    return (
        f"{'Crops' if network.crop else 'Images'} of about {side:.0f} px are shrunk to "
        f"{network.resolution}, so a defect of less than about {factor:.0f} px fills no pixel, and "
        f"small defects may be lost. Give a {'smaller ' * bool(network.crop)}`--crop`, or try "
        f"`--resolution {2 * network.resolution}`."
    )


def near_chance(accuracy: Accuracy | None, classes: int) -> str:
    if accuracy is None or classes < 2 or accuracy.low > (chance := 100 / classes):
        return ""
    place = "includes" if accuracy.high >= chance else "lies below"
    return (
        f"The interval {place} chance, which is {chance:.1f}%: these images do not show that the "
        "classifier beats a guess."
    )


def least_confidences(confidence: np.ndarray) -> list[float]:
    """Round thresholds that set aside from a tenth to nine tenths of these images."""
    levels = np.quantile(confidence, [0.1, 0.25, 0.5, 0.75, 0.9])
    return sorted({0.0, *(math.floor(100 * level) / 100 for level in levels)})


def coverage_rows(measurement: Measurement) -> list[list[str]]:
    """The cells under COVERAGE_COLUMNS."""
    return [
        [f"{least:g}", f"{share:.1f}", f"{right:.1f}" if share else ""]
        for least in least_confidences(measurement.confidence)
        for share, right in [measurement.coverage(least)]
    ]


def next_steps(fit: Fit, measurement: Measurement) -> Iterator[str]:
    """As Markdown."""
    names, accuracy = [as_text(name) for name in fit.roster.classes], measurement.accuracy()
    if fit.conflicts():
        yield "Check the near-copies with different labels, which are listed below."
    if accuracy is None:
        return
    if accuracy.high - accuracy.low > WIDE:
        yield (
            f"The interval is {accuracy.high - accuracy.low:.0f} points wide. Four times the "
            "images would about halve it, in `fit` or in `shotlab evaluate`."
        )
    if accuracy.mean >= GOOD:
        return
    recalls = {
        label: found.mean for label in range(len(names)) if (found := measurement.accuracy(label))
    }
    weak = [k for k in sorted(recalls, key=recalls.__getitem__) if recalls[k] <= accuracy.mean]
    if few := [names[label] for label in weak if fit.data.units[label] < FEW_GROUPS][:3]:
        yield f"Add images of other parts, first to {', '.join(few)}."
    mistakes = np.triu((counts := measurement.confusion) + counts.T, 1)
    if len(names) > 2 and mistakes.max() > 1:
        one, other = np.unravel_index(mistakes.argmax(), mistakes.shape)
        yield (
            f"{names[one]} and {names[other]} are taken for each other in {mistakes.max()} of the "
            f"{mistakes.sum()} errors. If you treat them alike, make them one class."
        )
    yield (
        "If you only need to tell good parts from all others, fit a folder of good parts alone, "
        "and compare the two classifiers with `shotlab evaluate --good`."
    )
