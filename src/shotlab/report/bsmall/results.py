"""B-SMALL's stored results."""

from dataclasses import replace

import numpy as np

from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.pipeline.layout import BSMALL, Layout
from shotlab.pipeline.names import SINUSOID
from shotlab.pipeline.params import Project
from shotlab.report.book import Book, Setting
from shotlab.report.bsmall.published import STEPS

BY_LAYER = "sparsity of "


class SparseResults(Book):
    def __init__(self, project: Project) -> None:
        params = self.params = project.bsmall
        super().__init__(project, [*params.datasets, *[SINUSOID] * bool(params.sinusoid_seeds)])
        for dataset in params.datasets:
            layout = Layout(project.profile, dataset, BSMALL)
            self.read_scores(layout, params.image_methods, project.seeds)
            self.read_records(layout, ["download"], [None])
            self.read_records(layout, [*params.methods, "evaluate"], project.seeds)

        layout, seeds = Layout(project.profile, SINUSOID, BSMALL), params.sinusoid_seeds
        self.read_scores(layout, params.sinusoid_methods, seeds)
        self.read_records(layout, [SINUSOID, "evaluate"], seeds)
        self.read_records(layout, [f"sensors-{n}" for n in params.networks], project.seeds[:1])
        swept = [seed for seed in seeds if params.sweep(seed)]
        weights = params.sweep(swept[0]) if swept else {}
        pairs = {w: (f"bsmall_kl_{w:g}", f"maml_pruned_kl_{w:g}") for w in weights}
        self.read_scores(layout, [name for pair in pairs.values() for name in pair], swept)
        # At each KL weight, B-SMALL and MAML pruned as far.
        self.sweep = {w: pair for w, pair in pairs.items() if (SINUSOID, pair[0]) in self.scores}

    def methods(self, dataset: str) -> list[str]:
        return self.params.sinusoid_methods if dataset == SINUSOID else self.params.image_methods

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

    def scored(self, dataset: str) -> list[Setting]:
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
            for scores in self.scores.get((setting.dataset, method), [])[:1]
            for series in scores.series
            if series.metric.startswith(BY_LAYER) and (series.way, series.shot) == setting[1:3]
        ]
        return {
            name.removeprefix(BY_LAYER): self.by_seed(setting, method, name) for name in metrics
        }

    def kept_steps(self, setting: Setting) -> list[float]:
        """The step of B-SMALL's best checkpoint, by seed."""
        stage, model = "bsmall", f"{setting.way}way-{setting.shot}shot"
        if setting.dataset == SINUSOID:
            stage, model = SINUSOID, "bsmall"
        models = [record["models"] for record in self.every_record(setting.dataset, stage)]
        return [one[model]["best"]["step"] for one in models if model in one]

    def warning(self, setting: Setting, method: str) -> str:
        """Says which layers a seed's model has lost whole, if any."""
        layers = self.layers(self.model_of(setting), method)
        return pruned_away([name for name, shares in layers.items() if 100 in shares])

    def model_of(self, setting: Setting) -> Setting:
        """One model of sinusoids is scored at every K."""
        return self.trained(SINUSOID)[0] if setting.dataset == SINUSOID else setting


def pruned_away(layers: list[str]) -> str:
    return f"pruned away: layer {', '.join(layers)}" if layers else ""


def over_seeds(values: np.ndarray) -> Estimate | None:
    """The mean of something that each model has exactly, so that only the seeds vary."""
    if len(values) < 2:
        return Estimate(float(values[0]), 0.0, 0, 1) if len(values) else None
    return replace(estimate(values[None]), episodes=0, seeds=len(values))
