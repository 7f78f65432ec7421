"""Classes of unequal size: how much the head should favour the small ones.

A draw labels 5 to 40 images of each class, or else one or two of some classes and up to 40 of the
rest. For each set, the power with the best mean on the other sets is scored, as a gain in
balanced accuracy over none, which is the head of commit 4a57fbc. The easily confused classes are
also fitted by the linear method.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from classifier_images import SOURCES
from classifier_sets import CONFUSABLE, Pool, balanced, confusable_pool, real_pools, report

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.layered.mixing import SIZE_POWER, fit_mix

DRAWS, SEED, POWERS, MOST = 20, 100, (0, 0.25, 0.5, 0.75, 1), 40
Count = Callable[[int, np.random.Generator], int]
COUNTS: dict[str, Count] = {
    "5 to 40": lambda most, generator: generator.integers(min(5, most // 3), most + 1),
    "1, 2 or 40": lambda most, generator: generator.choice([1, 2, most], p=[0.2, 0.2, 0.6]),
}


def draws(pool: Pool, count: Count, linear: bool) -> Iterator[dict[object, float]]:
    """A quarter of each class, or more, is never labelled."""
    generator, sizes = np.random.default_rng(SEED), pool.reader.sizes
    for _ in range(DRAWS):
        by_class = [generator.permutation(np.flatnonzero(pool.labels == k)) for k in pool.numbers]
        taken = np.concatenate(
            [own[: count(min(MOST, 3 * len(own) // 4), generator)] for own in by_class]
        )
        truth = pool.labels[rest := np.setdiff1d(np.arange(len(pool.labels)), taken)]
        data = Labelled(pool.labels[taken], np.arange(len(taken)), len(pool.classes))
        mix = fit_mix(pool.features[taken], sizes, data)
        logits = mix.logits(pool.features[rest], sizes).numpy()
        found: dict[object, np.ndarray] = {
            power: logits * data.units ** float(SIZE_POWER - power) for power in POWERS
        }
        if linear:
            found["linear"] = pool.linear(taken)[1].probabilities([pool.outputs[rest]])
        yield {how: balanced(own.argmax(1) == truth, truth) for how, own in found.items()}


def main() -> None:
    pools = {name: confusable_pool(name) for name in CONFUSABLE} | dict(real_pools(SOURCES))
    for title, count in COUNTS.items():
        found = {
            name: pd.DataFrame(draws(pool, count, name in CONFUSABLE and title == "5 to 40"))
            for name, pool in pools.items()
        }
        means = pd.DataFrame({name: own[[*POWERS]].mean() for name, own in found.items()})
        chosen = {name: means.drop(columns=name).mean(axis=1).idxmax() for name in found}
        gains = {
            name: pd.DataFrame({"no power": own[0], "gain": own[chosen[name]] - own[0]})
            for name, own in found.items()
        }
        report(
            f"{title} images a class, at the powers {sorted({*map(float, chosen.values())})}", gains
        )
        beside = {
            name: pd.DataFrame({"linear": own["linear"], "default": own[SIZE_POWER]}).assign(
                lead=own[SIZE_POWER] - own["linear"], without=own[0] - own["linear"]
            )
            for name, own in found.items()
            if "linear" in own
        }
        if beside:
            report("The default's lead over the linear method, and that without the power", beside)


if __name__ == "__main__":
    main()
