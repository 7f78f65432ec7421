"""The default classifier on everyday objects, and the honesty of its estimate there.

It uses CIFAR-FS's test classes. Each figure is a mean over random draws, with its 95% interval.
"""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
from classifier_sets import Pool, cifar_images, pool_of, shown
from PIL import Image, ImageEnhance, ImageOps

from shotlab.inputs.examples import Examples

CLASSES, POOL, UNSEEN, COPIED, COPIES, BINS = 20, 70, 30, 3, 3, 15
SMALL_DRAWS, LARGE_DRAWS = 100, 20


def near_copies(array: np.ndarray) -> list[np.ndarray]:
    """Saved again as JPEG; cropped and brightened; mirrored and turned."""
    image = Image.fromarray(array)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    cropped = ImageEnhance.Brightness(image.crop((1, 1, 32, 31))).enhance(1.1)
    turned = ImageOps.mirror(image).rotate(3, Image.Resampling.BICUBIC)
    return [np.array(copy) for copy in (Image.open(jpeg), cropped, turned)]


def with_copies() -> Examples:
    """Each class's POOL images, and then the near-copies of its first COPIED."""
    classes = cifar_images("test", POOL)
    more = [[*own, *(c for image in own[:COPIED] for c in near_copies(image))] for own in classes]
    images = [image for own in more for image in own]
    return Examples.of(images, np.arange(CLASSES).repeat(len(more[0])))


def small_draws(pool: Pool, generator: np.random.Generator) -> Iterator[dict[str, float]]:
    by_class = np.arange(len(pool.labels)).reshape(CLASSES, -1)
    for shots in [1, 5] * SMALL_DRAWS:
        task = by_class[np.sort(generator.permutation(CLASSES)[:5])][:, generator.permutation(POOL)]
        taken, rest, truth = (
            task[:, :shots].ravel(),
            task[:, 5:].ravel(),
            np.arange(5).repeat(POOL - 5),
        )
        layers = 100 * (pool.probabilities(pool.layered(taken), rest).argmax(1) == truth).mean()
        found = pool.linear(taken)[1].probabilities([pool.outputs[rest]])
        linear = 100 * (found.argmax(1) == truth).mean()
        figures = {"layers": layers, "linear": linear, "gain": layers - linear}
        yield {f"5 classes of {shots}: {name}": value for name, value in figures.items()}


def large_draws(pool: Pool, generator: np.random.Generator) -> Iterator[dict[str, float]]:
    by_class = np.arange(len(pool.labels)).reshape(CLASSES, -1)
    for draw in range(LARGE_DRAWS):
        # The images that have copies stay first, so that every draw takes them.
        order = np.r_[:COPIED, COPIED + generator.permutation(POOL - COPIED)]
        classes, counts = generator.permutation(CLASSES), generator.integers(5, 41, 12)
        known = by_class[np.sort(classes[:12])]
        taken = np.concatenate([own[order[:n]] for own, n in zip(known, counts, strict=True)])
        fit, rest = pool.layered(taken), known[:, order[-UNSEEN:]].ravel()
        claimed, probabilities = fit.measurement.accuracy(), pool.probabilities(fit, rest)
        right, confidence = (
            probabilities.argmax(1) == np.arange(12).repeat(UNSEEN),
            probabilities.max(1),
        )
        gaps = np.bincount((confidence * BINS).astype(int).clip(max=BINS - 1), confidence - right)
        most, others = (
            fit.network.most_novelty(None),
            by_class[classes[12:]][:, order[-10:]].ravel(),
        )
        yield {
            "12 classes: estimate": claimed.mean,
            "accuracy on unseen images": 100 * right.mean(),
            "width of the interval": claimed.high - claimed.low,
            "intervals that hold it (%)": 100 * (claimed.low <= 100 * right.mean() <= claimed.high),
            "calibration error": np.abs(gaps).sum() / len(right),
            "known classes unfamiliar (%)": 100 * (pool.novelty(fit, rest[::3]) > most).mean(),
            "other classes unfamiliar (%)": 100 * (pool.novelty(fit, others) > most).mean(),
        }
        if draw % 4:
            continue
        more, shuffled = (
            np.r_[taken, known[:, POOL:].ravel()],
            generator.permutation(pool.labels[taken]),
        )
        for name, other, start in (
            ("change with near-copies", pool.layered(more), claimed.mean),
            ("the same, not looked for", pool.layered(more, find=False), claimed.mean),
            ("estimate, labels shuffled", pool.layered(taken, shuffled), 0),
        ):
            yield {name: other.measurement.accuracy().mean - start}


def main() -> None:
    pool, generator = pool_of("cifar-test", with_copies), np.random.default_rng(0)
    for draws in (small_draws, large_draws):
        for name, values in pd.DataFrame(draws(pool, generator)).items():
            print(f"{name}: {shown(values.dropna(), 3)} ({values.count()} draws)", flush=True)


if __name__ == "__main__":
    main()
