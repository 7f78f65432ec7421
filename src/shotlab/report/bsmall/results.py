"""B-SMALL's stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from shotlab.core.config import flattened
from shotlab.evaluation.scores import Scores
from shotlab.methods.bsmall.core.variational import DROWNED
from shotlab.methods.bsmall.data import BSMALL
from shotlab.methods.bsmall.params import BY_LAYER, SINUSOID, STEPS, BsmallParams
from shotlab.report.bsmall.variants import Experiments
from shotlab.report.results import Record, Results, Setting
from shotlab.report.statistics import Estimate, estimate


class SparseResults(Results):
    @cached_property
    def params(self) -> BsmallParams:
        return self.lab.section(BSMALL, BsmallParams)

    @cached_property
    def experiments(self) -> Experiments:
        return Experiments(self.lab)

    @property
    def datasets(self) -> list[str]:
        sinusoids = [SINUSOID] if self.lab.at("bsmall.sinusoid_seeds") else []
        return [*self.lab.at("bsmall.datasets", []), *sinusoids]

    @cached_property
    def sweep(self) -> dict[float, tuple[str, str]]:
        """At each KL weight, B-SMALL and MAML pruned as far."""
        weights = [
            weight for seed in self.params.sinusoid_seeds for weight in self.params.sweep(seed)
        ]
        pairs = {w: (f"bsmall_kl_{w:g}", f"maml_pruned_kl_{w:g}") for w in weights}
        return {w: pair for w, pair in pairs.items() if (SINUSOID, pair[0]) in self.scores}

    def reported(self) -> Iterator[tuple[Setting, str, Estimate | None, Record]]:
        for dataset, method in self.scores:
            if not any(method in pair for pair in self.sweep.values()):
                own_task = self.experiments.setting(dataset, method)
                settings = [own_task] if own_task else self.settings(dataset)
                trained = [own_task] if own_task else self.trained(dataset)
                rows = [(one, self.mean(one, method)) for one in settings]
                rows += [(one.of("sparsity"), self.size(one, method)) for one in trained]
                for setting, value in (row for row in rows if row[1]):
                    kept = round(self.by_seed(self.model_of(setting), method, "parameters").mean())
                    own = {"parameters": kept, "note": self.warning(setting, method)}
                    yield setting, method, value, own

    def caveats(self, seeds: list[Scores], setting: Setting) -> Iterator[str]:
        yield from super().caveats(seeds, setting)
        for series in (series for scores in seeds for series in scores.series):
            # One model of sinusoids is scored at every K.
            ours = not setting.way or (series.way, series.shot) == setting[1:3]
            if ours and series.metric.startswith(BY_LAYER) and series.values == [100]:
                yield pruned_away([series.metric.removeprefix(BY_LAYER)])

    def trained(self, dataset: str) -> list[Setting]:
        """The settings that each have a model."""
        if dataset == SINUSOID:
            return [Setting(dataset, 0, self.params.sinusoid.training.shot, f"mse_at_{STEPS[-1]}")]
        return [
            Setting(dataset, setting.way, setting.shot)
            for name in self.params.datasets
            if name == dataset
            for setting in self.params.settings_on(name)
        ]

    def settings(self, dataset: str) -> list[Setting]:
        if dataset != SINUSOID:
            return self.trained(dataset)
        shots = self.params.evaluate.sinusoid.shots
        return [Setting(dataset, 0, shot, f"mse_at_{step}") for shot in shots for step in STEPS]

    @property
    def image_settings(self) -> list[Setting]:
        return [setting for dataset in self.params.datasets for setting in self.trained(dataset)]

    def by_seed(self, setting: Setting, method: str, metric: str = "sparsity") -> np.ndarray:
        """A property of each seed's model."""
        return np.array([one.values[0] for one in self.series(setting.of(metric), method, "model")])

    def size(self, setting: Setting, method: str, metric: str = "sparsity") -> Estimate | None:
        return over_seeds(self.by_seed(setting, method, metric))

    def layers(self, setting: Setting, method: str) -> dict[str, np.ndarray]:
        """Each layer's sparsity, by seed."""
        metrics = [
            series.metric
            for scores in self.scores.get((setting.dataset, method), [])
            for series in scores.series
            if series.metric.startswith(BY_LAYER) and (series.way, series.shot) == setting[1:3]
        ]
        return {
            name.removeprefix(BY_LAYER): self.by_seed(setting, method, name) for name in metrics
        }

    def models(self, setting: Setting, method: str) -> list[Record]:
        """What training recorded of each seed's model, with its `params` and its `seed`."""
        recipe = self.methods.get((setting.dataset, method))
        label = recipe.recipes[0].label if recipe else ""
        name = method if label == SINUSOID else f"{setting.way}way-{setting.shot}shot"
        return [
            record["models"][name] | {"params": model_params(record, name), "seed": step.seed}
            for step, record in self.records.items()
            if (step.dataset, step.label) == (setting.dataset, label) and name in record["models"]
        ]

    def kept_steps(self, setting: Setting, method: str = "bsmall") -> list[float]:
        return [model["best"]["step"] for model in self.models(setting, method)]

    def drowned(self, setting: Setting, method: str) -> dict[int, float]:
        """By seed, the percentage of weights with log α > 3, whatever was then pruned."""
        kept = {model["seed"]: model["best"] for model in self.models(setting, method)}
        return {seed: point.get(DROWNED, point["sparsity"]) for seed, point in kept.items()}

    def study(self, dataset: str, method: str) -> Record:
        return self.record(dataset, f"{method} tune")

    def reduction(self, setting: Setting, method: str, baseline: str) -> Estimate | None:
        """By what percentage the method's mean error is below the baseline's.

        Each task gets its first-order share in its seed's ratio, which is the delta method.
        """
        if not (errors := self.paired(setting, "test", method, baseline)):
            return None
        ours, theirs = errors
        scale = theirs.mean(1, keepdims=True)
        with np.errstate(invalid="ignore"):  # A task may have diverged.
            ratio = ours.mean(1, keepdims=True) / scale
            return estimate(100 * (1 - ratio - (ours - ratio * theirs) / scale))

    def warning(self, setting: Setting, method: str) -> str:
        """Says which layers a seed's model has lost whole, if any."""
        layers = self.layers(self.model_of(setting), method)
        return pruned_away([name for name, shares in layers.items() if 100 in shares])

    def model_of(self, setting: Setting) -> Setting:
        """One model of sinusoids is scored at every K."""
        return self.trained(SINUSOID)[0] if setting.dataset == SINUSOID else setting


def model_params(record: Record, model: str) -> Record:
    """Of one of a record's models, under dotted names. Earlier releases recorded fewer."""
    params = record["params"]
    if "training" not in params:
        return flattened({"dropout": params.get("dropout")} | params[model])
    dropout = {} if model == "maml" else params["dropout"]
    tuned = params.get("tuned", {}).get(model, {})
    return flattened(params["training"] | {"dropout": dropout}) | tuned


def pruned_away(layers: list[str]) -> str:
    return f"pruned away: layer {', '.join(layers)}" if layers else ""


def over_seeds(values: np.ndarray | Sequence[float]) -> Estimate | None:
    """The mean of something that each model has exactly, so that only the seeds vary."""
    if len(values) < 2:
        return Estimate(float(values[0]), 0.0, 0, 1) if len(values) else None
    return replace(estimate(np.array([values])), episodes=0, seeds=len(values), by_seed=(*values,))
