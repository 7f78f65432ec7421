"""Published 5-way accuracies. But for `HIGHEST`, they are MetAdapt's Tables 2 to 5."""

from typing import NamedTuple

from shotlab.evaluation.method import Published, five_way
from shotlab.methods.metadapt.recipes import APART

SHOTS = (1, 5)
WAY = 5

# By data set and method: 1-shot and 5-shot.
ACCURACY = {
    "fc100": {
        "resnet12": (41.37, 55.30),
        "dag_uniform": (41.07, 54.91),
        "dag_first_order": (42.01, 56.17),
        "dag_second_order": (42.33, 56.42),
        "dag_all_ops": (42.40, 56.68),
        "controllers": (44.42, 58.54),
        "flip": (44.61, 58.49),
        "metadapt": (44.83, 58.47),
        "s_metadapt": (41.97, 55.31),
    },
    "mini_imagenet": {
        "resnet12": (62.64, 78.63),
        "metadapt_transferred": (62.82, 79.35),
        "metadapt": (64.80, 80.64),
    },
}
# The highest that we found for an inductive ResNet-12, by data set, way and shot. EASY is Bendou et
# al. (2022), and the other is Rizve, Khan, Khan and Shah (CVPR 2021).
HIGHEST = {("fc100", WAY, 1): ("EASY", 48.07), ("fc100", WAY, 5): ("Rizve et al.", 65.30)}


class Row(NamedTuple):
    method: str
    architecture: str
    one_shot: float
    five_shot: float


TABLE_2 = [
    Row("Matching Networks", "ResNet10", 54.49, 68.82),
    Row("MAML", "ResNet10", 54.69, 66.62),
    Row("ProtoNet", "ResNet18", 54.16, 73.68),
    Row("RelationNet", "ResNet18", 52.48, 69.83),
    Row("Auto-Meta", "", 51.16, 69.18),
    Row("Baseline", "ResNet10", 52.37, 74.69),
    Row("Baseline++", "ResNet10", 53.97, 76.16),
    Row("SNAIL", "ResNet12", 55.71, 68.88),
    Row("Dynamic Few-shot", "WRN28", 56.20, 73.00),
    Row("AdaResNet", "", 56.88, 71.94),
    Row("TADAM", "ResNet12", 58.50, 76.70),
    Row("Activation to Parameter", "WRN28", 59.60, 73.74),
    Row("Δ-Encoder", "ResNet18", 59.90, 69.70),
    Row("wDAE", "WRN28", 61.07, 76.75),
    Row("LEO", "WRN28", 61.76, 77.52),
    Row("MetaOptNet", "ResNet12", *ACCURACY["mini_imagenet"]["resnet12"]),
    Row("BF3S", "WRN28", 62.93, 79.87),
    Row("Robust-dist", "ResNet18", 63.06, 80.63),
    Row("MetAdapt, transferred", "DAG", *ACCURACY["mini_imagenet"]["metadapt_transferred"]),
    Row("MetAdapt", "DAG", *ACCURACY["mini_imagenet"]["metadapt"]),
]
TABLE_3 = [
    Row("ProtoNet", "", 37.50, 52.50),
    Row("TADAM", "", 40.10, 56.10),
    Row("MetaOptNet", "ResNet12", *ACCURACY["fc100"]["resnet12"]),
    Row("MetAdapt", "DAG", *ACCURACY["fc100"]["metadapt"]),
]


def figures(dataset: str, method: str) -> tuple[float, ...]:
    """By shot, or empty. Both readings of what α is searched on have the same ones."""
    return ACCURACY.get(dataset, {}).get(method.removesuffix(APART), ())


def of_method(dataset: str, method: str) -> Published | None:
    found = figures(dataset, method)
    return five_way(found[0], found[1], "full width, Doveh et al.") if found else None


def accuracy(dataset: str, method: str, way: int, shot: int) -> float | None:
    found = figures(dataset, method)
    return found[SHOTS.index(shot)] if found and way == WAY and shot in SHOTS else None
