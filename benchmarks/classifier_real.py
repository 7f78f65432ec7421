"""The default classifier beside the linear one, on five sets of classifier_images.py.

Both methods get the same DRAWS draws of each set. A draw takes so many labelled images from every
class, and scores all the set's other images by balanced accuracy. Each ± is a 95% interval over
draws, so it speaks for these images and not for new ones. Nothing was chosen on these draws.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from classifier_sets import FIRST_SETS, Pool, balanced, real_pools, report
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from shotlab.classifier.fitting.familiarity import familiarity
from shotlab.classifier.fitting.measurement import measure

DRAWS, SHOTS, SEED = 20, (1, 5), 100
MEASURED_SHOTS, MOST_UNSEEN = 5, 60


def accuracies(pool: Pool, shots: int) -> Iterator[dict[str, float]]:
    generator = np.random.default_rng([SEED, shots])
    for _ in range(DRAWS):
        taken, rest = pool.draw(shots, generator)
        fit, (plain, choice), truth = pool.layered(taken), pool.linear(taken), pool.labels[rest]
        row = {
            "linear": balanced(
                choice.probabilities([pool.outputs[rest]]).argmax(1) == truth, truth
            ),
            "layers": balanced(pool.probabilities(fit, rest).argmax(1) == truth, truth),
        }
        row["gain"] = row["layers"] - row["linear"]
        if shots == MEASURED_SHOTS:
            measured = {
                "linear": measure([pool.outputs[taken]], plain.data),
                "layers": fit.measurement,
            }
            for method, measurement in measured.items():
                mean, low, high = measurement.accuracy()
                row[f"{method}: holds"] = low <= row[method] <= high
                row[f"{method}: error"], row[f"{method}: width"] = mean - row[method], high - low
        yield row


def strangers(pool: Pool) -> Iterator[dict[str, float]]:
    """With each class left out in turn."""
    generator = np.random.default_rng([SEED, 0])
    for draw in range(DRAWS):
        strange = pool.labels == draw % len(pool.classes)
        taken, rest = pool.draw(MEASURED_SHOTS, generator)
        taken = taken[~strange[taken]]
        sides = (np.flatnonzero(strange), rest[~strange[rest]])
        unseen = np.concatenate([generator.permutation(rows)[:MOST_UNSEEN] for rows in sides])
        fit, truth = pool.layered(taken), strange[unseen]
        means, least = familiarity(pool.outputs[taken], fit.data)
        novelties = {
            "linear": (-(normalize(pool.outputs[unseen]) @ means.T - least).max(1), 0),
            "layers": (pool.novelty(fit, unseen), fit.network.most_novelty(None)),
        }
        row = {}
        for method, (novelty, most) in novelties.items():
            row[f"{method}: AUROC"] = roc_auc_score(truth, novelty)
            row[f"{method}: strangers caught"] = 100 * (novelty > most)[truth].mean()
            row[f"{method}: known rejected"] = 100 * (novelty > most)[~truth].mean()
        yield row


def main() -> None:
    pools = dict(real_pools(FIRST_SETS))
    for shots in SHOTS:
        draws = {name: pd.DataFrame(accuracies(pool, shots)) for name, pool in pools.items()}
        report(f"{shots} labelled image(s) a class", draws)
    draws = {name: pd.DataFrame(strangers(pool)) for name, pool in pools.items()}
    report(f"A class left out, with {MEASURED_SHOTS} images of the others", draws)


if __name__ == "__main__":
    main()
