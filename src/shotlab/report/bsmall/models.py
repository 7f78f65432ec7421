"""B-SMALL's models in the results: their tasks, their records, and the experiments they form."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shotlab.core.config import flattened
from shotlab.datasets.table import DATASETS
from shotlab.methods.bsmall.params import ImageModel
from shotlab.methods.bsmall.section import BY_LAYER, SINUSOID, STEPS, VARIANTS
from shotlab.methods.bsmall.variational import ABOVE_THRESHOLD
from shotlab.report.bsmall.published import IMAGES, SIZE, TABLE, Row
from shotlab.report.results import Record, Results, Setting, of_models
from shotlab.report.statistics import Estimate, estimate

ERROR = f"mse_at_{STEPS[-1]}"
# If adaptation diverges on up to this share of the tasks, errors are compared by their medians.
FEW_DIVERGED, RESAMPLES = 0.01, 400
PLAIN, VARIATIONAL = "none", "variational dropout"


class Entry(NamedTuple):
    """An entry of `bsmall_variants` on one data set."""

    name: str
    dataset: str
    model: ImageModel

    @property
    def setting(self) -> Setting:
        return Setting(self.dataset, self.model.way, self.model.shot)

    @property
    def has_little_data(self) -> bool:
        return bool(self.model.classes or self.model.images)

    @property
    def regulariser(self) -> str:
        model = self.model
        used = {
            VARIATIONAL: model.dropout,
            "weight decay": model.weight_decay,
            "dropout": model.unit_dropout,
        }
        return " and ".join(name for name, value in used.items() if value) or PLAIN


def entries(results: Results) -> list[Entry]:
    return [
        Entry(name, dataset, *scorings[0].runs[0].params.values())
        for (dataset, name), scorings in results.scorings.items()
        if name in results.lab.at(VARIANTS, {})
    ]


def on_little_data(results: Results) -> list[Entry]:
    return [one for one in entries(results) if one.has_little_data]


def pruned_entries(results: Results) -> list[Entry]:
    """The entries that are pruned to a sparsity, the densest first."""
    pruned = [one for one in entries(results) if one.model.sparsity is not None]
    found = [one for one in pruned if not one.has_little_data]
    return sorted(found, key=lambda one: one.model.sparsity or 0)


def pairs(some: list[Entry], *alike: str) -> Iterator[tuple[Entry, Entry]]:
    """Each B-SMALL with each MAML that has its task, and its values of these parameters."""
    for ours in (one for one in some if one.model.dropout):
        for theirs in (one for one in some if not one.model.dropout):
            same = (getattr(ours.model, name) == getattr(theirs.model, name) for name in alike)
            if ours.setting == theirs.setting and all(same):
                yield ours, theirs


def other_recipes(results: Results) -> list[tuple[Entry, Entry]]:
    """The pairs that repeat the paper's test: all the data, no set sparsity, and one recipe."""

    def recipe(entry: Entry) -> Record:
        changes = flattened(results.lab.at(f"{VARIANTS}.{entry.name}.changes", {}))
        return {name: value for name, value in changes.items() if not name.startswith("dropout")}

    whole = [e for e in entries(results) if not e.has_little_data and e.model.sparsity is None]
    return [(ours, theirs) for ours, theirs in pairs(whole) if recipe(ours) == recipe(theirs)]


def tasks(results: Results) -> list[Setting]:
    """The tasks that MAML and B-SMALL are scored on."""
    keys = [key for key in results.methods if key[1] in results.lab.at("bsmall.methods")]
    order = [*results.lab.at("bsmall.datasets"), SINUSOID]
    found = dict.fromkeys(one for key in keys if key[0] in order for one in results.settings(*key))
    return sorted(found, key=lambda one: order.index(one.dataset))


def image_tasks(results: Results) -> list[Setting]:
    return [one for one in tasks(results) if one.metric == "accuracy"]


def in_place_of(results: Results, dataset: str) -> str:
    """The data set that fills the paper's table for that one. The paper's size wins."""
    listed = [name for name in results.lab.at("bsmall.datasets") if name in DATASETS]
    fitting = [name for name in listed if dataset in (name, *DATASETS[name].stands_for)]
    return min(fitting, key=lambda name: not has_size(results, name, dataset), default=dataset)


def has_size(results: Results, ours: str, published: str) -> bool:
    return results.lab.at(f"data.{ours}.size") == SIZE[published]


def stand_ins(results: Results) -> Iterator[tuple[str, str, int]]:
    """Each data set whose images are not those of its table, with the paper's and their size."""
    for theirs in sorted(TABLE, key=TABLE.__getitem__):
        if (ours := in_place_of(results, theirs)) in results.lab.at("bsmall.datasets"):
            same = DATASETS[ours].splits == DATASETS[theirs].splits
            if not (same and has_size(results, ours, theirs)):
                yield ours, theirs, SIZE[theirs]


def published_rows(results: Results) -> dict[Setting, Row]:
    """The rows of Tables 1 and 2, by the settings that take their places here."""
    return {
        Setting(in_place_of(results, key[0]), *key[1:]): IMAGES[key]
        for key in sorted(IMAGES, key=lambda key: TABLE[key[0]])
    }


def trained_tasks(results: Results) -> list[Setting]:
    """The tasks that each have a model."""
    waves = [sinusoid_task(results)] * bool(results.lab.at("bsmall.sinusoid_seeds"))
    return [*image_tasks(results), *waves]


def sinusoid_task(results: Results) -> Setting:
    return Setting(SINUSOID, 0, results.lab.at("bsmall.sinusoid.training.shot"), ERROR)


def swept(results: Results) -> dict[str, tuple[str, str]]:
    """At each KL weight of the sweep, B-SMALL and MAML pruned as far."""
    names = (name for dataset, name in results.scores if dataset == SINUSOID)
    weights = [name.removeprefix("bsmall_kl_") for name in names if name.startswith("bsmall_kl_")]
    return {w: (f"bsmall_kl_{w}", f"maml_pruned_kl_{w}") for w in sorted(weights, key=float)}


def layers(results: Results, setting: Setting, method: str) -> list[float]:
    """Each layer's sparsity, from input to output, as a mean over the seeds."""
    found = of_models(results.scores.get((setting.dataset, method), []), setting)
    names = dict.fromkeys(one.metric for one in found if one.metric.startswith(BY_LAYER))
    return [float(np.mean(results.by_seed(setting, method, name))) for name in names]


def models(results: Results, setting: Setting, method: str) -> list[Record]:
    """What training recorded of each seed's model, with its `params` and its `seed`."""
    name = f"{setting.way}way-{setting.shot}shot" if setting.way else method
    return [
        record["models"][name] | {"params": model_params(record, name), "seed": stage.seed}
        for seeds in results.trainings(setting.dataset, method)
        for stage, record in seeds.items()
        if stage.run and name in stage.run.params and name in record["models"]
    ]


def model_params(record: Record, model: str) -> Record:
    """The parameters of one of a record's models, under dotted names, in either layout."""
    params = record["params"]
    if "training" not in params:
        return flattened({"dropout": params.get("dropout")} | params[model])
    dropout = {} if model == "maml" else params["dropout"]
    tuned = params.get("tuned", {}).get(model, {})
    return flattened(params["training"] | {"dropout": dropout}) | tuned


def prunable(results: Results, setting: Setting, method: str) -> dict[int, float]:
    """By seed, the percentage of weights with log α > 3, whatever was then pruned."""
    kept = {model["seed"]: model["best"] for model in models(results, setting, method)}
    return {seed: point.get(ABOVE_THRESHOLD, point["sparsity"]) for seed, point in kept.items()}


def sparsity_was_set(results: Results, setting: Setting, method: str) -> bool:
    """Whether the model was pruned to a given sparsity, and not by the rule log α > 3."""
    if not any(results.by_seed(setting, method)):
        return False
    scorings = results.scorings[setting.dataset, method]
    planned = [one for scoring in scorings for one in scoring.runs[0].params.values()]
    ours = [one for one in planned if not setting.way or (one.way, one.shot) == setting[1:3]]
    return method.startswith("maml_pruned") or any(one.sparsity is not None for one in ours)


def note(results: Results, setting: Setting, method: str) -> str:
    """The caveat of a row of results.csv."""
    was_set = setting.metric == "sparsity" and sparsity_was_set(results, setting, method)
    return "set, not measured" * was_set


def few_diverged(errors: list[np.ndarray]) -> bool:
    """Whether some of the methods' (seeds, tasks) errors are infinite, and none has many such."""
    return 0 < max((np.isinf(one).mean() for one in errors), default=0) <= FEW_DIVERGED


def reduction(results: Results, setting: Setting, method: str, baseline: str) -> Estimate | None:
    """By what percentage the method's mean error is below the baseline's, or else its median.

    Each task gets its first-order share in its seed's ratio, which is the delta method.
    """
    if not (errors := results.paired(setting, "test", method, baseline)):
        return None
    ours, theirs = errors
    if few_diverged(errors):
        return _median_reduction(ours, theirs)
    scale = theirs.mean(1, keepdims=True)
    with np.errstate(invalid="ignore"):  # A task may have diverged.
        ratio = ours.mean(1, keepdims=True) / scale
        found = estimate(100 * (1 - ratio - (ours - ratio * theirs) / scale))
    return replace(found, diverged=int(np.isinf(ours + theirs).sum()))


def _median_reduction(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """The tasks' share of its interval is from a bootstrap, which all seeds share."""

    def by_seed(tasks: np.ndarray) -> np.ndarray:
        return 100 * (1 - np.median(ours[:, tasks], -1) / np.median(theirs[:, tasks], -1))

    seeds, tasks = ours.shape
    again = by_seed(np.random.default_rng(0).integers(tasks, size=(RESAMPLES, tasks))).mean(0)
    own = by_seed(np.arange(tasks))
    shares = [(again.var(ddof=1), tasks)] + (
        [(own.var(ddof=1) / seeds, seeds)] if seeds > 1 else []
    )
    found = Estimate(float(own.mean()), 0.0, tasks, seeds, (*shares,), (*own.tolist(),))
    return replace(found, ci95=found.half_width(), of_medians=True)
