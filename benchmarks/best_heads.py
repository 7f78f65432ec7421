"""The catalogue's transductive heads on `best`'s features, on validation classes.

Run it where `best_member` has run: `python -m benchmarks.best_heads`.
"""

from itertools import product

import torch
from tabulate import tabulate

from benchmarks.best_readout import Bench
from shotlab import heads
from shotlab.data.params import ImbalancedShape
from shotlab.methods.best.transductive import on_principal_axes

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


@torch.no_grad()
def main(bench: Bench) -> None:
    imbalanced = [ImbalancedShape(**dict(shape), imbalance=2.0) for shape in bench.shapes]
    gram, tasks, rows = bench.products(bench.written), {}, []
    for shape in [*bench.shapes, *imbalanced]:
        support, labels, query = bench.task(gram, shape)
        support, query = on_principal_axes(support, query)
        tasks[shape] = support, labels, query
    for name, grid in GRIDS.items():
        for values in product(*grid.values()):
            head = heads.get(name, **(options := dict(zip(grid, values, strict=True))))
            found = [bench.scored(head(*task, way=s.way), s).mean() for s, task in tasks.items()]
            rows.append([name, options, *found, sum(found) / len(found)])
    shots = [f"{shape.shot}-shot" for shape in bench.shapes]
    header = ["Head", "Options", *shots, *(f"Imbalanced, {shot}" for shot in shots), "Mean"]
    print(tabulate(sorted(rows, key=lambda row: -row[-1]), header, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main(Bench())
