"""Every stage's cost, as a table."""

import tempfile
from pathlib import Path

from tabulate import tabulate

from shotlab.pipeline.checks import check_episodes, load_plan
from shotlab.pipeline.commands.estimate.costs import Rehearsal
from shotlab.pipeline.commands.estimate.meter import Meter
from shotlab.pipeline.run import provenance
from shotlab.training.device import Hardware


def estimate_table() -> str:
    plan, start_up = load_plan(), provenance.seconds_running()
    meter = Meter(hardware := Hardware.pick(plan[0].lab.hardware))
    with tempfile.TemporaryDirectory() as scratch:
        Rehearsal(plan, check_episodes(plan), meter, Path(scratch)).run()
    rows = [
        (cost.dataset, cost.stage, (cost.seconds + cost.runs * start_up) / 60, cost.memory / 2**30)
        for cost in meter.costs
    ]
    rows.append(("all", "", sum(row[2] for row in rows), max(row[3] for row in rows)))
    memory = "GPU memory (GB)" if hardware.device == "cuda" else "Memory (GB)"
    return (
        f"{tabulate(rows, ['Data set', 'Work', 'Minutes', memory], floatfmt=',.1f')}\n\n"
        f"For the {plan[0].lab.profile} profile from the start, in one process on "
        f"{provenance.processor()} ({hardware.device}).\nReading or downloading the images is "
        "left out, and no trial is taken to be pruned."
    )
