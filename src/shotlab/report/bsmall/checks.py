"""What must hold before a claim of B-SMALL's is tested. See reports/laptop/bsmall-protocol.md."""

from collections.abc import Callable, Sequence

import numpy as np

from shotlab.evaluation.claim import Check
from shotlab.methods.bsmall.variational import ABOVE_THRESHOLD, LOG_SIGMA
from shotlab.report.bsmall import models
from shotlab.report.bsmall.models import ERROR
from shotlab.report.bsmall.published import QUOTED_MAML, SINUSOIDS
from shotlab.report.results import Record, Results, Setting

ALL = 0.999


def _of_models(
    method: str, value: Callable[[Record], float | None]
) -> Callable[[Results, Setting], list[float]]:
    def measure(results: Results, setting: Setting) -> list[float]:
        return [v for v in map(value, models.models(results, setting, method)) if v is not None]

    return measure


def _late_change(model: Record, key: str) -> float | None:
    """From the last validation in the first two thirds of training, to the end."""
    points = [point for point in model["curve"] if key in point]
    early = [point for point in points if 3 * point["step"] <= 2 * points[-1]["step"]]
    return points[-1][key] - early[-1][key] if early else None


def equal_steps(method: str, baseline: str, baseline_shot: int | None = None) -> Check:
    def measure(results: Results, setting: Setting) -> list[float]:
        other = setting._replace(shot=baseline_shot or setting.shot)
        theirs = {
            one["seed"]: one["best"]["step"] for one in models.models(results, other, baseline)
        }
        ours = [one for one in models.models(results, setting, method) if one["seed"] in theirs]
        return [one["best"]["step"] == theirs[one["seed"]] for one in ours]

    words = "Share of the seeds whose two kept checkpoints have trained for equally many steps"
    if baseline_shot:
        words = f"Share of the seeds with as many steps here as at {baseline_shot} shot"
    return Check("equal_steps", words, ALL, measure, ".1%")


def equal_tuning(method: str, baseline: str) -> Check:
    def measure(results: Results, setting: Setting) -> list[float]:
        studies = (results.record(setting.dataset, f"{name} tune") for name in (method, baseline))
        steps = [
            len(study.get("trials", ())) * study["params"]["trial"]["steps"] if study else 0
            for study in studies
        ]
        return [min(steps) / max(steps) if any(steps) else 1]

    words = "Steps of the smaller study, as a share of the larger's"
    return Check("equal_tuning", words, ALL, measure, ".1%")


def _below_published(results: Results, setting: Setting) -> list[float]:
    errors = results.paired(setting.of(ERROR), "test", "maml")
    kept = [one[np.isfinite(one)] for one in errors] if models.few_diverged(errors) else errors
    return [SINUSOIDS[setting.shot]["maml"][-1] / one.mean() for one in kept]


def _negated(value: float | None) -> float | None:
    return None if value is None else -value


LOW_ERROR = Check(
    "maml_trained", "The published MAML's error, over our MAML's", 1, _below_published, ".2f"
)


def near_published(method: str) -> Check:
    def measure(results: Results, setting: Setting) -> list[float]:
        ours, theirs = results.mean(setting.of("accuracy"), method), QUOTED_MAML.get(setting[:3])
        return [ours.mean - theirs] if ours and theirs else []

    words = f"Accuracy of {method}, less that of Bertinetto et al.'s MAML"
    return Check(f"{method}_trained", words, -4, measure, "+.2f")


def flattened(method: str) -> Check:
    measure = _of_models(method, lambda model: _negated(_late_change(model, "val_accuracy")))
    words = f"Validation accuracy of {method} after two thirds of training, less that at the end"
    return Check(f"{method}_flattened", words, -1, measure, "+.2f")


def overfits(method: str) -> Check:
    def measure(results: Results, setting: Setting) -> Sequence[float]:
        gap = results.gap(setting.of("accuracy"), method)
        return gap.by_seed if gap else []

    words = f"Accuracy of {method} on training classes, less that on validation classes"
    return Check(f"{method}_overfits", words, 10, measure, "+.2f")


def sigma_moved(method: str) -> Check:
    def moved(model: Record) -> float | None:
        start = model["curve"][0].get(LOG_SIGMA)
        return None if start is None else abs(model["best"][LOG_SIGMA] - start)

    words = f"How far the mean log σ of {method} is from its start"
    return Check(f"{method}_sigma_moved", words, 0.25, _of_models(method, moved), ".2f")


def _settled(model: Record) -> float | None:
    return None if (change := _late_change(model, ABOVE_THRESHOLD)) is None else -abs(change)


SETTLED = Check(
    "sparsity_settled",
    "Minus the change, over the last third of training, in the percentage with log α > 3",
    -5,
    _of_models("bsmall", _settled),
    "+.2f",
)


def _measured(results: Results, setting: Setting) -> list[float]:
    return [not models.sparsity_was_set(results, setting, "bsmall")]


MEASURED = Check(
    "sparsity_measured", "Whether B-SMALL is pruned at log α > 3, as 1 or 0", 0, _measured, ".0f"
)


def retrained(method: str) -> Check:
    def share(model: Record) -> float:
        pruned = [point["step"] for point in model["curve"] if point.get("sparsity")]
        return 1 - pruned[0] / model["best"]["step"] if pruned else 0

    words = "Share of the pruned MAML's steps that follow its first validation as a pruned model"
    return Check("retrained", words, 0.2, _of_models(method, share), ".0%")
