"""Scoring MAML and B-SMALL: Conv-4 on episodes, the regression on sinusoids, and their sizes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from shotlab.core.draws import Draw
from shotlab.core.hashing import derive_seed, digest
from shotlab.core.layout import SPLITS
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import EpisodeShape
from shotlab.evaluation.method import Measured, Scoring, rounded
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Series
from shotlab.methods.bsmall import sinusoids
from shotlab.methods.bsmall.classification import allowed_images
from shotlab.methods.bsmall.job import load_posterior
from shotlab.methods.bsmall.learners import NoisyLearner, adapted_learner
from shotlab.methods.bsmall.params import ImageModel
from shotlab.methods.bsmall.recipes import lost_layers, posterior_file
from shotlab.methods.bsmall.section import ADAPTED_SPARSITY, BY_LAYER, STEPS
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.models.learner import Learner
from shotlab.training.recipe import Run

DIGITS = 5
PICTURED_TASKS, PICTURED_POINTS = 3, 60
ADAPTED_TASKS = 30
# From a setting to the model whose size counts, and its learner.
Tested = Callable[[ImageModel], tuple[SparseModel, Learner]]


def _load(runs: Sequence[Run], names: Sequence[str]) -> SparseModel:
    """The first model. If there is a second, the first is pruned by magnitude to its sparsity."""
    files = (run.model_file(name) for run, name in zip(runs, names, strict=True))
    model, *guides = (SparseModel.load(file, runs[0].hardware.device) for file in files)
    return model.pruned_by_magnitude(guides[0].sparsity) if guides else model


def exported(scoring: Scoring, *, transductive: bool = True) -> Measured:
    """The pruned models. Batch norm is over the queries if `transductive`, or else the support."""

    def tested(setting: ImageModel) -> tuple[SparseModel, Learner]:
        model = _load(runs := scoring.runs, [setting.name] * len(runs))
        return model, adapted_learner(model, setting, runs[0].hardware, transductive=transductive)

    return _on_images(tested, scoring)


inductive = partial(exported, transductive=False)


def unpruned(scoring: Scoring) -> Measured:
    """B-SMALL with all its weights."""
    (run,) = scoring.runs

    def tested(setting: ImageModel) -> tuple[SparseModel, Learner]:
        model, _ = _posterior(run, setting)
        return model, adapted_learner(model, setting, run.hardware, transductive=True)

    return _on_images(tested, scoring)


def noisy(scoring: Scoring) -> Measured:
    """B-SMALL as the authors' code tests it, and its sparsity as that code counts it."""
    (run,) = scoring.runs
    adapted = [
        _adapted_sparsity(_posterior(run, setting)[1], scoring, _shape(scoring, setting))
        for setting in run.params.values()
    ]
    measured = _on_images(partial(_posterior, run), scoring)
    return measured._replace(series=adapted + measured.series)


def _posterior(run: Run, setting: ImageModel) -> tuple[SparseModel, NoisyLearner]:
    learner, architecture, params = load_posterior(posterior_file(run, setting.name), run.hardware)
    assert params.dropout
    model = SparseModel.of(learner.model, architecture, params.test_steps, params.inner_lr, 0)
    return model, NoisyLearner(learner, params.test_steps, params.dropout.kl_weight)


def _on_images(tested: Tested, scoring: Scoring) -> Measured:
    """Each setting's accuracy and loss. Training classes have just the images that it has seen."""
    series, headline, run = list[Series](), {}, scoring.runs[0]
    for setting in run.params.values():
        (model, learner), shape = tested(setting), _shape(scoring, setting)
        series += _size(model, scoring, shape.way, shape.shot)
        for split, count in scoring.counts.items():
            if split == "train":
                benchmark = Benchmark(
                    allowed_images(run.images, setting), scoring.protocol.seed, run.hardware
                )
            else:
                benchmark = scoring.benchmark(split)
            title = f"{scoring.method.name}, {scoring.dataset}, {split}"
            (values,), episodes = (
                benchmark.metrics(learner, [shape], count, title),
                benchmark.identity(shape),
            )
            series += [
                Series(split, shape.way, shape.shot, name, episodes, rounded(values[name], DIGITS))
                for name in ("accuracy", "loss")
            ]
            if split == "val":
                headline[f"{shape.way}way_{shape.shot}shot"] = fmean(series[-2].values)
    return Measured(series, _kept_parameters(model), learner.transductive, headline)


def _adapted_sparsity(learner: NoisyLearner, scoring: Scoring, shape: EpisodeShape) -> Series:
    images, hardware = scoring.runs[0].val_images, scoring.runs[0].hardware
    numbers = range(min(ADAPTED_TASKS, scoring.counts["val"]))
    episodes = sample_episodes(images.rows, shape, scoring.protocol.seed, numbers)
    supports, labels = map(
        hardware.tensor, (images.images[episodes.support], episodes.support_labels)
    )
    mean = fmean(map(learner.adapted_sparsity, supports, labels))
    return Series("model", shape.way, shape.shot, ADAPTED_SPARSITY, "", [round(mean, 2)])


def image_draws(scoring: Scoring) -> Iterator[Draw]:
    names = f"{scoring.runs[0].recipe.section} or bsmall.evaluate.images"
    for setting in scoring.runs[0].params.values():
        yield from (Draw(split, _shape(scoring, setting), names) for split in SPLITS)


def image_problems(scoring: Scoring) -> Iterator[str]:
    for setting in (run := scoring.runs[0]).params.values():
        if setting.images and setting.images < (needed := setting.shot + scoring.protocol.queries):
            yield (
                f"{run.recipe.section} has {setting.images} images a class, and scoring its gap "
                f"needs {needed}.\nRaise them, or lower bsmall.evaluate.images.queries."
            )


def _shape(scoring: Scoring, setting: ImageModel) -> EpisodeShape:
    return setting.shape.changed({"queries": scoring.protocol.queries})


def on_sinusoids(scoring: Scoring) -> Measured:
    """The error of each of the method's tasks. A regression has no way, which is stored as 0."""
    (run,), method, protocol = scoring.runs, scoring.method, scoring.protocol
    names = method.params["models"]
    model, trained_shot = _load([run] * len(names), names), run.params[next(iter(run.params))].shot
    series, headline = list(_size(model, scoring, 0, trained_shot)), {}
    for split, count in scoring.counts.items():
        for shot in dict.fromkeys(shot for _, shot, _ in method.tasks):
            errors = _errors(model, scoring, waves := _waves(scoring, split, count), shot)
            episodes = digest(waves.seed, shot, protocol.points)
            series += [
                Series(split, 0, shot, f"mse_at_{n}", episodes, rounded(errors[:, n], DIGITS))
                for n in STEPS
                if (0, shot, f"mse_at_{n}") in method.tasks
            ]
            if split == "val":
                headline[f"{shot}shot"] = fmean(series[-1].values)
    pictured = method.name in ("maml", "bsmall")
    details = (
        {"pictures": {method.name: _picture(model, scoring, trained_shot)}} if pictured else {}
    )
    return Measured(series, _kept_parameters(model), False, headline, details)


def _waves(scoring: Scoring, split: str, count: int) -> sinusoids.Waves:
    return sinusoids.Waves.draw(count, derive_seed("sinusoid", split, scoring.protocol.seed))


def _errors(model: SparseModel, scoring: Scoring, waves: sinusoids.Waves, shot: int) -> np.ndarray:
    tasks = waves.tasks(shot, scoring.protocol.points, scoring.hardware)
    return sinusoids.errors(model, tasks, STEPS[-1])


def _picture(model: SparseModel, scoring: Scoring, shot: int) -> dict[str, Any]:
    """The mean error by step, and a few fitted curves, for Fig. 1."""
    waves, hardware = _waves(scoring, "test", PICTURED_TASKS), scoring.hardware
    x = np.tile(np.linspace(*sinusoids.DOMAIN, PICTURED_POINTS)[:, None], (PICTURED_TASKS, 1, 1))
    tasks = waves.tasks(shot, 1, hardware)._replace(query=hardware.tensor(x).float())
    fits = sinusoids.fits(model, tasks, STEPS[-1])
    arrays = {
        "x": x[0],
        "truth": waves.at(x),
        "support_x": tasks.support.cpu().numpy(),
        "support_y": tasks.support_targets.cpu().numpy(),
        "before": fits[0, 0].cpu().numpy(),
        "after": fits[:, -1].cpu().numpy(),
    }
    by_step = _errors(model, scoring, _waves(scoring, "test", scoring.counts["test"]), shot).mean(0)
    pictures = {name: rounded(values[..., 0], DIGITS) for name, values in arrays.items()}
    return {"mse_by_step": rounded(by_step, DIGITS)} | pictures


def _size(model: SparseModel, scoring: Scoring, way: int, shot: int) -> Iterator[Series]:
    """Series of one value: the sparsity, by layer too, the parameters and the bytes."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model"), scoring.fingerprint)
        values = {"sparsity": model.sparsity, "bytes": file.stat().st_size}
    values["parameters"] = _kept_parameters(model)
    values |= {BY_LAYER + name: share for name, share in model.sparsity_by_layer.items()}
    lost_layers(model, f"{scoring.method.name} on {scoring.dataset}")
    for metric, value in values.items():
        yield Series("model", way, shot, metric, "", [value])


def _kept_parameters(model: SparseModel) -> int:
    pruned = sum(int((~mask).sum()) for mask in model.masks.values())
    return sum(weight.numel() for weight in model.network.parameters()) - pruned
