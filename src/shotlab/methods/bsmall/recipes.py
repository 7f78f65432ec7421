"""The trainings of MAML and B-SMALL: on images, on sinusoids, and on a network of sensors."""

import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shotlab.core.config import Changes
from shotlab.core.draws import Draw
from shotlab.core.lab import Lab
from shotlab.core.storage import atomic
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.job import MetaJob, Problem, save_posterior
from shotlab.methods.bsmall.params import DropoutParams, ImageModel, SinusoidModel
from shotlab.methods.bsmall.section import BSMALL, SINUSOID, VARIANTS, BsmallParams, Variant
from shotlab.methods.bsmall.sensor_params import neighbours_in
from shotlab.methods.bsmall.sensors import run_network
from shotlab.methods.bsmall.sinusoids import FINGERPRINT, Sinusoids
from shotlab.methods.bsmall.sparse import SparseModel
from shotlab.training.checkpoints import State
from shotlab.training.loop import Session
from shotlab.training.recipe import Recipe, Run, Training

log = logging.getLogger(__name__)

# A weight's σ and an inner step are both too small beside θ for bfloat16.
EXACT = {"precision": "float32", "compile": False}
COMMON: Changes = {"branch": BSMALL, "reads": {}, "hardware": EXACT}
ON_SINUSOIDS: Changes = COMMON | {
    "dataset": SINUSOID,
    "tasks": FINGERPRINT,
    "draws": lambda _: (),
    "memory_advice": "Raise bsmall.sinusoid.training.micro_batches",
}


def settings_recipe(
    lab: Lab, params: BsmallParams, dataset: str, stage: str, method: str
) -> Recipe:
    """Conv-4, once for each of the settings in one stage. The study tunes the first for all."""
    recipe = _on_images(
        lab,
        partial(params.models_in, dataset, stage, method),
        f"bsmall.tune.{dataset}.{method}",
        partial(params.first_on, dataset, method),
        name=BSMALL,
        tuned_by="tune_bsmall",
        variant=method,
        section=f"bsmall.settings.{dataset}",
    )
    if stage:
        return replace(recipe, variant=f"{method}-{stage}", branch=f"{BSMALL}/{stage}")
    return recipe


def variant_recipe(lab: Lab, params: BsmallParams, name: str, variant: Variant) -> Recipe:
    tuned = variant.model(params).changed
    return _on_images(
        lab,
        lambda _, winner: [tuned(winner)],
        f"{VARIANTS}.{name}.tune",
        tuned,
        name="bsmall_variant",
        tuned_by="tune_variant",
        variant=name,
        section=f"{VARIANTS}.{name}",
        branch=VARIANTS,
    )


def _on_images(
    lab: Lab,
    models: Callable[[int, Changes], list[ImageModel]],
    study: str,
    tried: Callable[[Changes], ImageModel],
    **fields: Any,
) -> Recipe:
    """`models` gives a seed's, with the winner of the study, and `tried` gives a trial's model."""
    advice = "Raise micro_batches, or lower queries, under bsmall.classification"
    fields = COMMON | fields | {"draws": _image_draws, "memory_advice": advice}
    trial = Recipe(
        params=lambda run: tried(run.tuned),
        job=lambda run: _classifying(run, run.params),
        space=lambda _: lab.study(study),
        **fields,
    )
    return Recipe(
        params=lambda run: {model.name: model for model in models(run.seed, run.tuned)},
        job=lambda run: (_classifying(run, model) for model in run.params.values()),
        tuned_as=[trial] if lab.at(study) else [],
        artifact=fields["variant"],
        **fields,
    )


def _image_draws(run: Run) -> Iterator[Draw]:
    for model in run.params.values() if run.several else [run.params]:
        yield Draw("train", model.shape, run.recipe.section, classes=model.classes)
        yield Draw("val", model.shape, run.recipe.section)


def _classifying(run: Run, model: ImageModel) -> Training:
    def with_posterior(job: MetaJob) -> None:
        if model.dropout:
            save_posterior(posterior_file(run, model.name), job, run.fingerprint)

    problem = Classification(run.images, run.val_images, model, run.hardware)
    return _training(run, model.name, problem, model.dropout, with_posterior)


def posterior_file(run: Run, name: str) -> Path:
    return run.model_file(f"posterior/{name}")


def sinusoid_recipe(lab: Lab, params: BsmallParams) -> Recipe:
    """Both methods, each with its study's winner, and the sweep of the KL's weight."""

    def trial(method: str) -> Recipe:
        return Recipe(
            "tune_sinusoid",
            lambda run: params.sinusoid_model(method).changed(run.tuned),
            lambda run: _regressing(run, method, run.params),
            space=lambda _: lab.study(f"bsmall.tune.{SINUSOID}.{method}"),
            tuned_by="tune_sinusoid",
            variant=method,
            section="bsmall.sinusoid.training",
            **ON_SINUSOIDS,
        )

    def models(run: Run) -> dict[str, SinusoidModel]:
        found: dict[str, SinusoidModel] = {
            m: params.sinusoid_model(m).changed(run.winners.get(m, {})) for m in params.methods
        }
        for weight, name in params.sweep(run.seed).items():
            swept = found["bsmall"].changed({"dropout.kl_weight": weight, "sparsity": None})
            found.setdefault(name, swept)
        return found

    return Recipe(
        "bsmall_sinusoid",
        models,
        lambda run: (_regressing(run, *named) for named in run.params.items()),
        tuned_as=[trial(one) for one in params.methods if one in params.tune.get(SINUSOID, {})],
        artifact=SINUSOID,
        **ON_SINUSOIDS,
    )


def _regressing(run: Run, name: str, model: SinusoidModel) -> Training:
    def with_unpruned(job: MetaJob) -> None:
        if name == "bsmall":
            job.export(0).save(run.model_file("bsmall_unpruned"), run.fingerprint)

    return _training(run, name, Sinusoids(model, run.hardware), model.dropout, with_unpruned)


def _training(
    run: Run,
    name: str,
    problem: Problem,
    dropout: DropoutParams | None,
    save_more: Callable[[MetaJob], None] = lambda _: None,
) -> Training:
    job = MetaJob(problem, dropout, run.seed)

    def save(file: Path) -> Changes:
        save_more(job)
        (model := job.export()).save(file, run.fingerprint)
        return {"lost_layers": lost_layers(model, name)}

    return Training(job, name, save, problem.score, problem.minimise)


def sensor_recipe(params: BsmallParams, network: str) -> Recipe:
    """Meta-training on sinusoids with a process for each node of that graph, under each scheme."""
    fields: Changes = ON_SINUSOIDS | {
        "hardware": EXACT | {"device": "cpu"},
        "memory_advice": "Lower the number of nodes under bsmall.graphs",
    }
    return Recipe(
        "bsmall_sensors",
        lambda run: params.sensor_runs(network, run.seed),
        _on_sensors,
        variant=network,
        artifact=f"sensors-{network}",
        parallel=False,
        **fields,
    )


def _on_sensors(run: Run) -> Iterator[Training]:
    """A training's job is one node's own work, which is what `shotlab estimate` times."""

    def fit(name: str, _: object, session: Session) -> State:
        assert session.folder
        ended = run.shared("nodes", partial(run_network, run.params, session.folder.parent))
        with atomic(run.model_file(name)) as target:
            shutil.copyfile(session.folder / "model.safetensors", target)
        for point in (state := State(**ended[name])).curve:
            session.on_point(point)
        return state

    def describe(file: Path) -> Changes:
        return {"lost_layers": lost_layers(SparseModel.load(file), file.stem)}

    for name, one in run.params.items():
        training = _training(run, name, Sinusoids(one.meta, run.hardware), one.dropout)
        copies = len(neighbours_in(one.links))
        yield training._replace(save=describe, fit=partial(fit, name), copies=copies)


def lost_layers(model: SparseModel, title: str) -> list[str]:
    """The layers that have no weight left, each with a warning."""
    lost = [layer for layer, sparsity in model.sparsity_by_layer.items() if sparsity == 100]
    for layer in lost:
        log.warning("%s: layer %s is pruned away, so the input is ignored.", title, layer)
    return lost
