"""MetAdapt's trainings on the frozen stem: the search, its ablations, and the controllers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from torch import Tensor

from shotlab.core.code import code_digest
from shotlab.core.config import Changes, Params
from shotlab.core.draws import Draw
from shotlab.core.hashing import content_digest, digest
from shotlab.core.lab import Lab
from shotlab.core.params_file import explained
from shotlab.data.params import ValidationParams
from shotlab.methods.baselines import PRETRAIN
from shotlab.methods.metadapt.block import ADAPTER_WIDTH, AdaptiveBlock
from shotlab.methods.metadapt.controller_training import (
    ControllerJob,
    adaptation_summary,
    own_alpha_gain,
)
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.methods.metadapt.folds import ONE_IN
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.metadapt.params import ControllerParams, FeatureParams, SearchParams
from shotlab.methods.metadapt.search import SearchJob
from shotlab.models.loading import load_model
from shotlab.models.native.compiled_layer import MULTIPLE
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import BATCH
from shotlab.training.recipe import Recipe, Run, Training, validation_draws

TRANSFERRED = "metadapt_transferred"
# The ending of the names of the rows whose α is searched on classes that w never sees.
APART = "_apart"
BY_CLASSES = {"alpha_fold": "classes", "w_images": "half"}
# The sections that every training on the frozen stem reads.
ON_STEM: dict[str, type[Params]] = {"validation": ValidationParams, "features": FeatureParams}


def stem_features(run: Run) -> StemFeatures:
    """The pre-trained stem's features, which are computed once for all the stages that use them."""

    def load() -> StemFeatures:
        views, machine = run.context["features"]["views"], run.hardware.described()
        sources = content_digest([run.splits[0], stem := run.of(PRETRAIN).model_file()])
        code = code_digest(StemFeatures.__module__)
        key = digest(sources, code, views, machine["device"], machine["torch"])
        cache = run.lab.work / "features" / f"{key}.npy"
        pretrained = cast(PretrainedNetwork, load_model(stem))
        return StemFeatures(pretrained, run.images, run.validation, views, cache)

    return run.shared("stem features", load)


def _place(run: Run) -> str:
    """Where params.yaml sets a search apart from the main one."""
    if (name := run.recipe.variant) == TRANSFERRED:
        return "transfer.search"
    if name:
        return f"ablate.{described_as(run.lab, name)}"
    return f"tune.space ({run.tuned})" if run.tuned else "search"


def described_as(lab: Lab, ablation: str) -> str:
    """Its entry under `ablate`. NAME_apart takes NAME's, unless it has one of its own."""
    return ablation if ablation in lab.at("ablate", {}) else ablation.removesuffix(APART)


def _search_params(run: Run, fixed: Changes | None = None) -> SearchParams:
    """`search` as written, then the winner, then what an ablation changes or has `fixed`."""
    lab, place, pretrain = run.lab, _place(run), run.of(PRETRAIN).params
    search = lab.section("search", SearchParams).changed(run.tuned)
    with explained(lab.path, SearchParams, place):
        search = search.changed((lab.at(place, {}) if run.recipe.variant else {}) | (fixed or {}))
    inputs, outputs = pretrain.backbone.widths[2:]
    width = search.block.width or outputs
    if pretrain.on_hub:
        if search.pool is False:
            raise lab.error(f"{place}: a Hub model's own features are pooled ones. Take pool out.")
        if search.block.kind != "dag":
            raise lab.error(f"{place}: a Hub model has no residual block to train. Take this out.")
    elif search.warm_start and width != outputs:
        raise lab.error(f"{place}: warm_start needs block.width to be the last block's, {outputs}.")
    elif search.block.kind == "dag" and width < inputs:
        raise lab.error(
            f"{place}: the block is {width} wide. Make it at least the stem's {inputs}."
        )
    widths = [search.block.width or ADAPTER_WIDTH] if pretrain.on_hub else [inputs, width]
    if search.compiled and any(one % MULTIPLE for one in widths):
        raise lab.error(f"{place}: compiled needs widths that are multiples of {MULTIPLE}.")
    return search


def _search_draws(run: Run) -> Iterator[Draw]:
    yield from validation_draws(run.lab)
    search, place = run.params, _place(run)
    if search.apart:
        names = f"{place}, with α's classes apart,"
        yield Draw("train", search.episode, names, classes=2 * search.episode.way)
    else:
        yield Draw("train", search.episode, place, halved=search.w_images == "half")


def _search(run: Run, alpha: Tensor | None = None) -> Training:
    job = SearchJob(stem_features(run), run.params, run.seed, alpha)

    def save(file: Path) -> Changes:
        job.network.save(file, run.fingerprint, run.size)
        if not isinstance(block := job.network.block, AdaptiveBlock):
            return {}
        some = job.features.val[:: -(-len(job.features.val) // BATCH)]
        shares = block.eval().output_shares(run.hardware.tensor(some))
        large = shares[:, [name.startswith("conv5") for name in block.names]].sum().item()
        found = {"operations": block.names, "alpha": block.alpha.tolist()}
        return found | {"checks": {"large_kernels": large}}

    return Training(job, save=save)


SEARCH = Recipe(
    "search",
    _search_params,
    _search,
    [PRETRAIN],
    space=lambda run: run.lab.study("tune"),
    tuned_by="tune",
    branch="",
    reads=ON_STEM,
    draws=_search_draws,
    memory_advice="Raise search.micro_batches, or lower search.episode.shot, search.block.width "
    "or validation.images_per_class",
)


def ablation(stage: str, name: str, fixed: Changes | None = None) -> Recipe:
    """A search with the changes under `ablate.NAME`, at the rates that the main study chose."""
    own = {"variant": name, "artifact": name or stage, "space": None, "tuned_as": [SEARCH]}
    return replace(SEARCH, name=stage, params=partial(_search_params, fixed=fixed), **own)  # type: ignore[arg-type]


SEARCH_APART = ablation(f"search{APART}", "", BY_CLASSES)


def transfer(source_dataset: str) -> Recipe:
    """A block's weights on the target's own stem, under the α that the source's search found."""
    source = replace(SEARCH, dataset=source_dataset)

    def params(run: Run) -> SearchParams:
        search = _search_params(run, {"alpha_update": "none"})
        if search.block != run.of(source).params.block.changed({"width": search.block.width}):
            raise run.lab.error(
                "transfer.search may change the block's width, but α fixes the rest of its shape."
            )
        return search

    def job(run: Run) -> Training:
        block = load_model(run.of(source).model_file()).block
        return _search(run, block.get_parameter("alpha").detach())

    own = ablation("transfer", TRANSFERRED)
    return replace(own, params=params, job=job, starts_from=[PRETRAIN, source])


def search_of(run: Run) -> Run:
    """The search whose block a run of controllers adapts. It must have α for them to change."""
    search = run.of(run.recipe.starts_from[1])
    if search.params.block.kind != "dag":
        raise run.lab.error(f"{_place(search)}: controllers need block.kind to be dag.")
    return search


def _controller_params(run: Run) -> ControllerParams:
    search_of(run)
    return run.lab.section("controllers", ControllerParams).changed(run.tuned)


def controller_draws(run: Run, place: str = "controllers") -> Iterator[Draw]:
    yield from validation_draws(run.lab)
    params, validation = run.params, run.lab.validation
    search = search_of(run).params
    # α's classes are sure to fill the search's episodes, and wider ones only if there are so many.
    wider = search.apart and params.way > search.episode.way
    classes = ONE_IN * (params.way - 1) + 1 if wider else None
    for shot in params.shots:
        yield Draw("train", params.shape(shot), place, classes=classes)
        shape = validation.shape(shot).changed({"way": params.way})
        yield Draw("val", shape, f"{place} or validation", cap=validation.images_per_class)


def _controllers(run: Run) -> Training:
    searched = cast(SearchedNetwork, load_model(search_of(run).model_file()))
    job = ControllerJob(stem_features(run), searched, run.params, run.seed)
    job.network.use_compiled()
    return controller_training(run, job)


def controller_training(run: Run, job: ControllerJob) -> Training:
    """The training of controllers, whose record says what they do to α."""
    return Training(job, save=partial(_save_controllers, run, job))


def _save_controllers(run: Run, job: ControllerJob, file: Path) -> Changes:
    job.network.save(file, run.fingerprint, run.size)
    summaries, checks = {shot: adaptation_summary(job, shot) for shot in job.params.shots}, {}
    for shot, summary in summaries.items():
        checks[f"alpha_varies_{shot}shot"] = summary["spread"]
        gain, error = own_alpha_gain(job, shot)
        checks |= {f"own_alpha_gain_{shot}shot": gain, f"own_alpha_error_{shot}shot": error}
    return {"adaptation": summaries[min(summaries)], "checks": checks}


CONTROLLERS = Recipe(
    "controllers",
    _controller_params,
    _controllers,
    [PRETRAIN, SEARCH],
    space=lambda run: run.lab.study("tune_controllers"),
    branch="",
    reads=ON_STEM,
    draws=controller_draws,
    memory_advice="Raise controllers.micro_batches, or lower controllers.queries",
)


def controllers_for(stage: str, search: Recipe) -> Recipe:
    """Controllers for an ablation's block or a transferred one, at the main study's rate."""
    artifact = f"{search.variant}-controllers" if search.variant else stage
    own = {"variant": search.variant, "artifact": artifact}
    tuning = {"space": None, "tuned_as": [CONTROLLERS]}
    return replace(CONTROLLERS, name=stage, starts_from=[PRETRAIN, search], **own, **tuning)  # type: ignore[arg-type]


CONTROLLERS_APART = controllers_for(f"controllers{APART}", SEARCH_APART)
