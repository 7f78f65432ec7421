"""The measurements that show that each of MetAdapt's treatments took effect.

None reads a test class. They come from the stages' records, and from validation scores.
"""

import math
from functools import partial

import numpy as np
from scipy.special import softmax

from shotlab.evaluation.claim import Check
from shotlab.methods.metadapt.block import RESIDUAL_PATH
from shotlab.methods.metadapt.params import EDGES
from shotlab.report.results import Record, Results, Setting

# The validation accuracy, by shot, of a ResNet-12 that reaches the paper's on FC100's test classes.
BASELINE, BASELINE_EPISODES = {1: 36.0, 5: 51.0}, 600


def recorded(name: str, words: str, least: float, stage: str, ending: str = "") -> Check:
    """`ending` tells apart the checks of one name that different stages note."""
    return Check(name + ending, words, least, partial(_values, name, stage))


def _values(name: str, stage: str, results: Results, setting: Setting) -> list[float]:
    """What that stage noted under `checks`, at the claim's shot if it noted one for each."""
    noted = [
        _noted(record)
        for step, record in results.records.items()
        if (step.dataset, step.name) == (setting.dataset, stage)
    ]
    values = [one.get(f"{name}_{setting.shot}shot", one.get(name)) for one in noted]
    found = [value for value in values if value is not None]
    return found if found == values else []


def _own_alpha_wins(stage: str, results: Results, setting: Setting) -> list[float]:
    """The low end of the 95% interval of the seeds' mean gain, over their tasks."""
    gains, errors = (
        _values(f"own_alpha_{part}", stage, results, setting) for part in ("gain", "error")
    )
    return [(sum(gains) - 1.96 * math.hypot(*errors)) / len(gains)] if gains else []


def _noted(record: Record) -> Record:
    """A record's checks. Without them, its summary gives the spread of α at one shot."""
    summary = record.get("adaptation")
    spread = {f"alpha_varies_{summary['shot']}shot": summary["spread"]} if summary else {}
    return spread | record.get("checks", {})


def _weights(results: Results, dataset: str, label: str) -> dict[int | None, np.ndarray]:
    """Each seed's (edges, operations) mixing weights."""
    return {
        seed: softmax(np.array(one["alpha"]), 1)
        for seed, one in _searches(results, dataset, label).items()
    }


def _searches(results: Results, dataset: str, label: str) -> dict[int | None, Record]:
    return {
        step.seed: record
        for step, record in results.records.items()
        if (step.dataset, step.label) == (dataset, label) and "alpha" in record
    }


def _movement(record: Record) -> float:
    """From uniform or, if that is nearer, from where a warm bias had put them."""
    weights, bias = softmax(np.array(record["alpha"]), 1), record["params"]["search"]["warm_bias"]
    path = [
        [name == RESIDUAL_PATH.get(edge, ("zero",))[0] for name in record["operations"]]
        for edge in EDGES
    ]
    return min(_distance(weights, softmax(start * np.array(path), 1)) for start in (0.0, bias))


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Total variation, averaged over the edges."""
    return float(np.abs(first - second).sum(1).mean() / 2)


def moved(name: str, stage: str) -> Check:
    def measure(results: Results, setting: Setting) -> list[float]:
        return [*map(_movement, _searches(results, setting.dataset, stage).values())]

    words = f"The distance of {stage}'s mixing weights from uniform"
    return Check(name, words, 0.15, measure, ".3f")


def _between_orders(reading: str, results: Results, setting: Setting) -> list[float]:
    first, second = (
        _weights(results, setting.dataset, f"dag_{n}_order{reading}") for n in ("first", "second")
    )
    return [_distance(first[seed], second[seed]) for seed in first if seed in second]


def _baseline_lead(results: Results, setting: Setting) -> list[float]:
    found = results.mean(setting, "resnet12", "val")
    return [found.mean - BASELINE[setting.shot]] if found else []


def _baseline_episodes(results: Results, setting: Setting) -> list[float]:
    return [len(series.values) for series in results.series(setting, "resnet12", "val")]


# fmt: off
STRONG_BASELINE = (
    Check(
        "baseline_strong",
        f"resnet12's accuracy on validation classes, less {BASELINE[1]:g} at 1 shot and "
        f"{BASELINE[5]:g} at 5",
        0.0, _baseline_lead, "+.2f",
    ),
    Check(
        "baseline_episodes", "The episodes behind that accuracy",
        BASELINE_EPISODES - 1, _baseline_episodes, ".0f",
    ),
)


# In the rest, `reading` is the ending of the names of the rows that are checked.
def orders_differ(reading: str) -> Check:
    words = "The distance between first and second order's mixing weights"
    return Check(f"orders_differ{reading}", words, 0.05, partial(_between_orders, reading), ".3f")


def large_kernels(reading: str) -> Check:
    words = "The 5×5 operations' share of the edges' output"
    return recorded("large_kernels", words, 0.1, f"search{reading}", reading)


def controllers(reading: str) -> list[Check]:
    stage = f"controllers{reading}"
    words = "How far a task's weights are from the tasks' mean"
    return [
        recorded("alpha_varies", words, 0.02, stage, reading),
        Check(
            f"own_alpha_wins{reading}",
            "On training tasks, the loss with another task's α less that with its own: the low end "
            "of its interval",
            0.0, partial(_own_alpha_wins, stage), "+.4f",
        ),
    ]


def finetuning(method: str) -> list[Check]:
    return [
        recorded(f"{method}_loss_falls", "The loss's fall in fine-tuning", 0.2, "evaluate"),
        recorded(f"{method}_labels_change", "Labels that fine-tuning changes", 0.02, "evaluate"),
    ]
# fmt: on
