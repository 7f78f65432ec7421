"""What the training of a method took, in operations: ours as recorded, and others' estimated."""

from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from matplotlib.figure import Figure

from shotlab.report.metadapt import published
from shotlab.report.results import Results
from shotlab.report.table import Code, Row, Table

DATASET, IMAGES, PETA = "fc100", 36_000, 1e15
# One 32 px image through ResNet-12. A block has three 3×3 convolutions and a 1×1 shortcut.
RESNET12 = sum(
    2 * (32 >> block) ** 2 * outputs * (10 * inputs + 18 * outputs)
    for block, (inputs, outputs) in enumerate(pairwise([3, 64, 160, 320, 640]))
)


class Result(NamedTuple):
    """`images` is how many a ResNet-12 took forward and back, by the `schedule` of its authors."""

    name: str
    accuracies: tuple[float, float]
    images: int
    schedule: str

    @property
    def operations(self) -> int:
        return 3 * RESNET12 * self.images


PUBLISHED = [
    Result(
        "Tian et al. 2020",
        (42.6, 59.1),
        100 * IMAGES,
        "100 epochs, their code's default, with no distillation",
    ),
    Result(
        "MetAdapt",
        published.ACCURACY[DATASET]["metadapt"],
        60 * 8000 * 105,
        "Its backbone alone: 60 epochs of 8,000 episodes, of 105 images as in MetaOptNet's code",
    ),
    Result(
        "Rizve et al. 2021",
        (47.76, 65.30),
        65 * 16 * IMAGES * 7 // 3,  # The teacher's forward passes beside the student are a third.
        "A teacher and a student: 65 epochs each, with 16 copies of every image",
    ),
    Result(
        "EASY",
        (48.07, 64.74),
        3 * 500 * 2 * IMAGES,
        "Three networks: 500 epochs of two passes, as in their command for miniImageNet",
    ),
]


def operations(results: Results, method: str) -> float:
    """The operations that trained one seed's networks, or 0 if one of them has no count."""
    counts = [
        [record.get("operations", 0) for record in seeds.values()]
        for seeds in results.trainings(DATASET, method)
        if not any(stage.label == "readout" for stage in seeds)
    ]
    return sum(map(fmean, counts)) if all(one and all(one) for one in counts) else 0


def comparable(results: Results, methods: list[str]) -> dict[str, float]:
    """The operations of those that were scored on the published tasks."""
    tasks = [(one.way, one.shot) for one in results.settings(DATASET)]
    if tasks != [(published.WAY, shot) for shot in published.SHOTS]:
        return {}
    found = {
        name: operations(results, name) for name in methods if (DATASET, name) in results.scores
    }
    return {name: count for name, count in found.items() if count}


def table(ours: dict[str, float]) -> Table:
    rows: list[Row] = [
        {"Method": Code(name), "Training (PFLOP)": f"{count / PETA:.2f}", "From": "Our records"}
        for name, count in ours.items()
    ]
    return Table(
        rows
        + [
            {
                "Method": one.name,
                "Training (PFLOP)": f"{one.operations / PETA:.0f}",
                "From": one.schedule,
            }
            for one in PUBLISHED
        ]
    )


def figure(results: Results, ours: dict[str, float]) -> Figure:
    drawn = Figure(figsize=(9, 3.4), layout="constrained")
    for place, axes in enumerate(drawn.subplots(1, 2, sharex=True)):
        setting = results.settings(DATASET)[place]
        points = {one.name: (one.operations / PETA, one.accuracies[place]) for one in PUBLISHED}
        axes.plot(*zip(*points.values(), strict=True), "s", color="0.4", label="published")
        for number, (name, point) in enumerate(points.items()):
            left = number < len(points) - 1 and number > 0
            side = {"xytext": (-6 if left else 6, -3), "ha": "right" if left else "left"}
            axes.annotate(name, point, textcoords="offset points", size="small", **side)
        for colour, (name, count) in zip(("C3", "C0"), ours.items(), strict=False):
            if value := results.mean(setting, name):
                axes.errorbar(
                    count / PETA, value.mean, value.ci95, fmt="o", color=colour, label=name
                )
        axes.set(xscale="log", xlabel="training compute (PFLOP)", ylabel="test accuracy (%)")
        axes.set(title=f"{DATASET}, {setting.task}")
        axes.margins(x=0.15, y=0.1)
    # Inside the axes, its markers would read as results.
    drawn.legend(*drawn.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return drawn
