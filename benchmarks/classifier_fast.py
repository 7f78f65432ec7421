"""`--fast` beside the default, in the same draws, by balanced accuracy on all other images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from classifier_images import SOURCES
from classifier_sets import Pool, real_pools, report

DRAWS, SHOTS, SEED = 20, (1, 5), 100


def draws(default: Pool, fast: Pool) -> Iterator[dict[str, float]]:
    generators = {shots: np.random.default_rng([SEED, shots]) for shots in SHOTS}
    for _ in range(DRAWS):
        row = {}
        for shots, generator in generators.items():
            draw = default.draw(shots, generator)
            row[f"{shots}: default"] = usual = default.accuracy(*draw)
            row[f"{shots}: change with --fast"] = fast.accuracy(*draw) - usual
        yield row


def main() -> None:
    pairs = zip(real_pools(SOURCES), real_pools(SOURCES, "fast"), strict=True)
    report("By shots", {name: pd.DataFrame(draws(one, fast)) for (name, one), (_, fast) in pairs})


if __name__ == "__main__":
    main()
