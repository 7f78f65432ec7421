"""Rank the transductive heads on `best`'s validation features. Run it where `best` has run."""

import argparse
from itertools import product

import torch
from tabulate import tabulate
from torch import Tensor

from shotlab import heads
from shotlab.core.lab import Lab
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.params import ImbalancedShape
from shotlab.errors import ShotlabError
from shotlab.methods.best.methods import BEST, as_compiled, readout_recipe
from shotlab.methods.best.network import on_principal_axes
from shotlab.pipeline.run.failures import plain_errors
from shotlab.training.recipe import Run

IMAGES_PER_CLASS = 150
# A power of 1 leaves the features as they are.
GRIDS = {
    "soft_kmeans": {"steps": [3, 10, 30], "scale": [5.0, 8.0, 12.0]},
    "bd_cspn": {"scale": [3.0, 10.0]},
    "laplacian_shot": {"weight": [0.03, 0.1]},
    "pt_map": {"power": [1.0], "scale": [6.0, 8.0, 12.0]},
    "tim": {"scale": [5.0, 15.0]},
    "alpha_tim": {"scale": [5.0, 15.0]},
    "transductive_finetune": {},
}


def task(features: Tensor, episodes: Episodes) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The support, its labels, the queries and theirs, as `best_transductive` sees them."""
    each = [
        on_principal_axes(features[support][None], features[query][None])
        for support, query in zip(episodes.support, episodes.query, strict=True)
    ]
    support, query = map(torch.cat, zip(*each, strict=True))
    labels, truth = map(torch.tensor, (episodes.support_labels, episodes.query_labels))
    return support, labels, query, truth


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help=f"one under {BEST}; by default the first")
    parser.add_argument("--episodes", type=int, default=1000)
    given, lab = parser.parse_args(), Lab.read()
    listed = [*lab.at(BEST, {})]
    if (dataset := given.dataset or next(iter(listed), None)) not in listed:
        raise ShotlabError(f"Name a data set that params.yaml has under {BEST}, or add one there.")
    run = Run(lab, readout_recipe(lab, dataset), dataset, lab.seeds[0])
    images, hardware = run.val_images.sample(IMAGES_PER_CLASS), run.hardware
    network = hardware.place(as_compiled(run))
    features = hardware.in_batches(network, hardware.store(images.images)).flatten(1).cpu()

    shapes, way = [*map(lab.protocol.shape, lab.protocol.shots)], lab.protocol.way
    imbalanced = [ImbalancedShape(**dict(shape), imbalance=2.0) for shape in shapes]
    tasks = [
        task(features, sample_episodes(images.rows, shape, shape.shot, range(given.episodes)))
        for shape in [*shapes, *imbalanced]
    ]
    rows = []
    for name, grid in GRIDS.items():
        for values in product(*grid.values()):
            head = heads.get(name, **(options := dict(zip(grid, values, strict=True))))
            right = [head(*inputs, way=way).argmax(2) == truth for *inputs, truth in tasks]
            found = [100 * one.double().mean().item() for one in right]
            rows.append([name, options, *found, sum(found) / len(found)])
    shots = [f"{shape.shot}-shot" for shape in shapes]
    header = ["Head", "Options", *shots, *(f"Imbalanced, {shot}" for shot in shots), "Mean"]
    print(tabulate(sorted(rows, key=lambda row: -row[-1]), header, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    with plain_errors():
        main()
