"""The checks of B-SMALL's parameters that span more than one recipe."""

import logging
from collections.abc import Iterator

from shotlab.core.lab import Lab
from shotlab.core.params_file import explained
from shotlab.datasets.table import DATASETS
from shotlab.methods.bsmall.params import DropoutParams, ImageModel, MetaParams
from shotlab.methods.bsmall.section import SINUSOID, VARIANTS, BsmallParams, Variants

log = logging.getLogger(__name__)

# The built-in methods, and the folders beside a variant's.
TAKEN = {"maml", "bsmall", "maml_inductive", "bsmall_inductive", "maml_pruned"}
TAKEN |= {"bsmall_unpruned", "bsmall_noisy", "evaluate", "scores", "tune", "download"}


def problems(lab: Lab, params: BsmallParams) -> Iterator[str]:
    for part in (_of_settings, _of_studies, _of_variants, _of_sensors):
        yield from part(lab, params)


def _of_settings(lab: Lab, params: BsmallParams) -> Iterator[str]:
    for dataset in params.datasets:
        if dataset not in params.settings:
            yield f"bsmall.datasets lists {dataset}, which has no entry under bsmall.settings."
    for entry in params.settings:
        if entry not in [*DATASETS, *lab.own_data]:
            yield f"bsmall.settings has {entry}, which is no data set. Correct the name."
        for seeds in (changes.get("seeds", []) for changes in params.settings[entry]):
            if not (isinstance(seeds, list) and all(type(seed) is int for seed in seeds)):
                yield f"bsmall.settings.{entry} has the seeds {seeds}. Give a list, as in [0, 1]."
            elif seeds and not set(seeds) & set(lab.seeds):
                log.warning("An entry of bsmall.settings.%s has none of the lab's seeds.", entry)
        if any(type(one.get("own_stage", False)) is not bool for one in params.settings[entry]):
            yield f"bsmall.settings.{entry} has an own_stage that is neither true nor false."
        with explained(lab.path, ImageModel, f"bsmall.settings.{entry}"):
            names = [setting.name for setting in params.settings_on(entry)]
        if any(setting.prune_at is not None for setting in params.settings_on(entry)):
            yield (
                f"bsmall.settings.{entry} would prune maml, which is the dense baseline.\n"
                f"Take prune_at out, and give it to an entry of {VARIANTS}."
            )
        for name in names:
            if names.count(name) > 1:
                yield f"bsmall.settings.{entry} has two {name} entries. Keep one."


def _of_studies(lab: Lab, params: BsmallParams) -> Iterator[str]:
    for entry in params.tune:
        if entry not in [*params.settings, SINUSOID]:
            yield f"bsmall.tune has {entry}. Give {SINUSOID}, or a data set of bsmall.settings."
    tuned = params.tune.get(SINUSOID, {}).get("bsmall")
    if params.sinusoid.sweep and tuned and "dropout.kl_weight" in tuned.space:
        yield f"bsmall.sinusoid.sweep and bsmall.tune.{SINUSOID} both set kl_weight. Keep one."


def _of_variants(lab: Lab, params: BsmallParams) -> Iterator[str]:
    for name, variant in lab.section(VARIANTS, Variants).items():
        if name in TAKEN:
            yield f"{VARIANTS}.{name} has a name that the pipeline uses. Rename it."
        for dataset in set(variant.datasets or ()) - set(params.datasets):
            yield (
                f"{VARIANTS}.{name} lists {dataset}, which is not in bsmall.datasets.\n"
                "Add it there, or delete the variant."
            )
        with explained(lab.path, ImageModel, f"{VARIANTS}.{name}.changes"):
            model = variant.model(params)
        if variant.method == "maml" and model.dropout:
            yield f"{VARIANTS}.{name}: MAML has no dropout. Use unit_dropout, or the method bsmall."
        if variant.method == "bsmall" and not model.dropout:
            yield f"{VARIANTS}.{name}: without dropout it is MAML. Give it that method."
        if variant.seeds and not set(variant.seeds) & set(lab.seeds):
            log.warning("%s.%s has none of the lab's seeds.", VARIANTS, name)
        if model.dropout and model.prune_at is not None:
            yield f"{VARIANTS}.{name}: prune_at is MAML's. B-SMALL is pruned when training ends."
        if model.sparsity and not model.dropout and model.prune_at is None:
            yield f"{VARIANTS}.{name} gives MAML a sparsity. Add prune_at, to say when to prune."


def _of_sensors(lab: Lab, params: BsmallParams) -> Iterator[str]:
    for network in params.networks:
        if network not in params.graphs:
            yield f"bsmall.networks lists {network}, which has no entry under bsmall.graphs."
    with explained(lab.path, MetaParams, "bsmall.sensors.training"):
        params.sinusoid.training.changed(params.sensors.training)
    with explained(lab.path, DropoutParams, "bsmall.sensors.dropout"):
        params.sinusoid.dropout.changed(params.sensors.dropout)
