"""Every stage's cost, as a table."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from shotlab.pipeline import provenance
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.episode_checks import check_episodes
from shotlab.pipeline.forecast import bsmall
from shotlab.pipeline.forecast.metadapt import Counts, MetAdaptForecast
from shotlab.pipeline.forecast.meter import Meter
from shotlab.pipeline.params import Project
from shotlab.pipeline.profiles import PARAMS
from shotlab.sources.catalogue import class_splits, images_per_class
from shotlab.training.device import Hardware


def forecast() -> str:
    project, start_up = load_project(PARAMS), provenance.seconds_running()
    counts = {
        name: _counts(project, name) for name in {*project.datasets, *project.bsmall.datasets}
    }
    meter = Meter(hardware := Hardware.pick(project.hardware))
    with tempfile.TemporaryDirectory() as scratch:
        for name in project.datasets:
            MetAdaptForecast(project, name, counts[name], meter, Path(scratch)).run()
    meter.hardware = replace(hardware, bfloat16=False)
    for name in project.bsmall.datasets:
        bsmall.on_images(project, name, counts[name]["train"], meter)
    bsmall.on_sinusoids(project, meter)

    rows = [
        (cost.dataset, cost.stage, (cost.seconds + cost.runs * start_up) / 60, cost.memory / 2**30)
        for cost in meter.costs
    ]
    rows.append(("all", "", sum(row[2] for row in rows), max(row[3] for row in rows)))
    memory = "GPU memory (GB)" if hardware.device == "cuda" else "Memory (GB)"
    return (
        f"{tabulate(rows, ['Data set', 'Work', 'Minutes', memory], floatfmt=',.1f')}\n\n"
        f"For the {project.profile} profile from the start, in one process on "
        f"{provenance.processor()} ({hardware.device}).\nReading or downloading the images is "
        "left out, and no trial is taken to be pruned."
    )


def _counts(project: Project, dataset: str) -> Counts:
    if own := project.own_data.get(dataset):
        from shotlab.pipeline.own_data.images import examples_at

        examples = examples_at(Path(own.images))
        sizes, splits = Counter(examples.classes[examples.labels].tolist()), dict(own.splits)
    else:
        splits = class_splits(dataset)
        sizes = Counter(
            {name: images_per_class(dataset) for one in splits.values() for name in one}
        )
    counts = {split: {name: sizes[name] for name in names} for split, names in splits.items()}
    check_episodes(project, dataset, counts)
    return counts
