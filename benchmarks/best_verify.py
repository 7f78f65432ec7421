"""Score the packed weights of `best` on FC100's test classes, and compare with the report."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shotlab.core.lab import Lab
from shotlab.core.memory import keep_freed_memory
from shotlab.core.storage import read_arrays, write_arrays
from shotlab.data.imageset import ImageSet
from shotlab.datasets.table import load_dataset
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Scores
from shotlab.methods.best.methods import BEST, methods
from shotlab.models.loading import load_model
from shotlab.pipeline.run.failures import plain_errors
from shotlab.report.results import Setting, series_of

# The committed weights are those of this profile, data set and seed.
PROFILE, DATASET, SEED = "best_large", "fc100", 0
PARAMS, REPORT = Path(f"profiles/{PROFILE}.yaml"), Path(f"reports/{PROFILE}/best.md")
MODEL = Path(f"models/best-{DATASET}.safetensors")
# In points: of the mean, and of an average episode. Packed weights change a few close calls.
MEAN, EPISODE = 0.05, 0.25
MOST_BYTES = 9.9e6
NORM_EPSILON = 1e-5


def scoring_of(lab: Lab, dataset: str, seed: int) -> Scoring:
    (method,) = (one for one in methods(lab) if (one.name, one.datasets) == (BEST, [dataset]))
    return Scoring(lab, method, dataset, seed)


def pack(source: Path, target: Path, most_bytes: float = MOST_BYTES) -> None:
    """Write the same model in 16 bits and, until it fits, its largest kernels in 8."""
    header, arrays = read_arrays(source, "model")
    packed = {name: x.astype(np.float16) if x.ndim > 1 else x for name, x in arrays.items()}
    kernels = [name for name in arrays if name.endswith(".conv.weight")]
    for name in sorted(kernels, key=lambda name: -arrays[name].size):
        if sum(x.nbytes for x in packed.values()) > most_bytes:
            packed |= in_bytes(arrays, name.removesuffix(".conv.weight"))
    write_arrays(target, "model", header, packed)


def in_bytes(arrays: dict[str, np.ndarray], layer: str) -> dict[str, np.ndarray]:
    """A layer whose kernel is whole numbers. Its batch norm's statistics undo their scale."""
    kernel, mean, variance = (
        f"{layer}.{part}" for part in ("conv.weight", "norm.running_mean", "norm.running_var")
    )
    scale = 127 / np.abs(arrays[kernel]).max((1, 2, 3))
    return {
        kernel: np.round(arrays[kernel] * scale[:, None, None, None]).astype(np.int8),
        mean: arrays[mean] * scale,
        variance: (arrays[variance] + NORM_EPSILON) * scale**2 - NORM_EPSILON,
    }


def reported(report: str, dataset: str, seed: int) -> list[float]:
    """That seed's row in the report's table of seeds."""
    row = re.search(rf"^\| {dataset} +\| `{BEST}` +\| +{seed} +\|([\d. |]+)$", report, re.MULTILINE)
    if not row:
        raise ShotlabError(f"The report has no seed {seed} of {BEST}. Rebuild the report.")
    return [float(cell) for cell in row[1].replace("|", " ").split()]


def faults(scoring: Scoring, model: Path, test: ImageSet, report: Path) -> Iterator[str]:
    """Score that model's file, and say where it differs from the report and the stored scores."""
    protocol, hardware, shapes = scoring.protocol, scoring.hardware, scoring.shapes
    network, stored = hardware.place(load_model(model)), Scores.load(scoring.file)
    members = {run.recipe.variant: run.params for run in scoring.lineage[:-1]}
    for name, backbone in zip(network.params.members, network.stem.backbones, strict=True):
        backbone.compiled = name in members and members[name].compiles(hardware)
    printed = reported(report.read_text(encoding="utf-8"), scoring.dataset, scoring.seed)
    found = Benchmark(test, protocol.seed, hardware).accuracies(
        network, shapes, protocol.test_episodes, "verify"
    )
    for shape, now, figure in zip(shapes, found, printed, strict=True):
        setting = Setting(scoring.dataset, shape.way, shape.shot)
        apart = np.abs(now - series_of([stored], setting, "test")[0].values).mean()
        print(
            f"{setting.task}: {now.mean():.2f} now, and {figure:.2f} in the report. "
            f"An episode is {apart:.3f} points from its stored score, on average."
        )
        if abs(now.mean() - figure) > MEAN:
            yield f"{setting.task} is more than {MEAN} points from the report."
        if apart > EPISODE:
            yield f"{setting.task} is more than {EPISODE} points an episode from the stored scores."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pack", action="store_true", help=f"write {MODEL} from the artifacts")
    scoring = scoring_of(Lab.read(PARAMS), DATASET, SEED)
    if parser.parse_args().pack:
        pack(scoring.runs[0].model_file(), MODEL)
        return
    if not MODEL.exists():
        sys.exit(f"{MODEL} is missing. Run `git restore {MODEL.parent}`.")
    keep_freed_memory()
    splits, _ = load_dataset(DATASET, Path("data/raw"), scoring.runs[0].size)
    if found := [*faults(scoring, MODEL, splits["test"], REPORT)]:
        sys.exit("\n".join(found))
    print("The weights give the report's figures.")


if __name__ == "__main__":
    with plain_errors():
        main()
