"""What a measurement means, and what to try next. Names come back as Markdown."""

import math
from collections.abc import Iterator

import numpy as np

from shotlab.classifier.fitting.measurement import Accuracy, Measurement
from shotlab.classifier.training import Fit
from shotlab.inputs.images import UnreadableError, opened
from shotlab.markup import as_text

# With fewer groups a class, more images are usually the surest gain.
FEW_GROUPS = 20
WIDE, GOOD = 20, 95
# The rates of false rejects that the reports' tables show.
RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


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


def next_steps(fit: Fit, measurement: Measurement) -> Iterator[str]:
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
    if (side := _usual_side(fit)) >= 1.5 * (resolution := fit.network.resolution):
        yield (
            f"Images of about {side} px are shrunk to {resolution}. If the classes differ in small "
            f"details, crop the images to the part, or try `--resolution {2 * resolution}`."
        )
    yield (
        "If you only need to tell good parts from all others, fit a folder of good parts alone, "
        "and compare the two classifiers with `shotlab evaluate --good`."
    )


def _usual_side(fit: Fit) -> int:
    """The median longer side of some of the images that can still be read."""
    sides = []
    for source in fit.roster.sources[:: 1 + len(fit.roster.sources) // 50]:
        try:
            with opened(source) as image:
                sides.append(max(image.size))
        except UnreadableError:
            continue
    return int(np.median(sides)) if sides else 0
