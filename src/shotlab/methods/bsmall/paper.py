"""B-SMALL in the lab."""

from collections.abc import Iterator, Sequence

from shotlab.core.lab import Lab
from shotlab.core.params_file import explained
from shotlab.datasets.table import DATASETS
from shotlab.evidence.claim import Claim
from shotlab.methods.bsmall.claims import claims_in
from shotlab.methods.bsmall.core.params import (
    DropoutParams,
    ImageModel,
    MetaParams,
)
from shotlab.methods.bsmall.data import BSMALL
from shotlab.methods.bsmall.image_scoring import ImageScoring, VariantScoring
from shotlab.methods.bsmall.params import SINUSOID, VARIANTS, BsmallParams, Variants
from shotlab.methods.bsmall.results import SparseResults
from shotlab.methods.bsmall.sensors.recipe import SensorRecipe
from shotlab.methods.bsmall.sinusoid_scoring import SinusoidScoring
from shotlab.methods.paper import Paper

# The built-in methods, and the folders beside a variant's.
TAKEN = {"maml", "bsmall", "maml_inductive", "bsmall_inductive", "maml_pruned"}
TAKEN |= {"bsmall_unpruned", "bsmall_noisy", "evaluate", "scores", "tune", "download"}


def problems(lab: Lab) -> Iterator[str]:
    if not lab.at(BSMALL):
        return
    params = lab.section(BSMALL, BsmallParams)
    for dataset in params.datasets:
        if dataset not in params.settings:
            yield f"bsmall.datasets lists {dataset}, which has no entry under bsmall.settings."
    for entry in params.settings:
        if entry not in [*DATASETS, *lab.own_data, SINUSOID]:
            yield f"bsmall.settings has {entry}, which is no data set. Correct the name."
        for seeds in (changes.get("seeds", []) for changes in params.settings[entry]):
            if not (isinstance(seeds, list) and all(type(seed) is int for seed in seeds)):
                yield f"bsmall.settings.{entry} has the seeds {seeds}. Give a list, as in [0, 1]."
        with explained(lab.path, ImageModel, f"bsmall.settings.{entry}"):
            names = [setting.name for setting in params.settings_on(entry)]
        for name in names:
            if names.count(name) > 1:
                yield f"bsmall.settings.{entry} has two {name} entries. Keep one."
    for entry in params.tune:
        if entry not in [*params.settings, SINUSOID]:
            yield f"bsmall.tune has {entry}. Give {SINUSOID}, or a data set of bsmall.settings."
    for name, variant in lab.section(VARIANTS, Variants).items():
        if name in TAKEN:
            yield f"{VARIANTS}.{name} has a name that the pipeline uses. Rename it."
        for dataset in set(variant.datasets or ()) - set(params.datasets):
            yield f"{VARIANTS}.{name} lists {dataset}, which is not in bsmall.datasets."
        with explained(lab.path, ImageModel, f"{VARIANTS}.{name}.changes"):
            model = variant.model(params)
        if variant.method == "maml" and model.dropout:
            yield f"{VARIANTS}.{name}: MAML has no dropout. Use unit_dropout, or the method bsmall."
        if model.dropout and model.prune_at is not None:
            yield f"{VARIANTS}.{name}: prune_at is MAML's. B-SMALL is pruned when training ends."
        if model.sparsity and not model.dropout and model.prune_at is None:
            yield f"{VARIANTS}.{name} gives MAML a sparsity. Add prune_at, to say when to prune."
    for network in params.networks:
        if network not in params.graphs:
            yield f"bsmall.networks lists {network}, which has no entry under bsmall.graphs."
    with explained(lab.path, MetaParams, "bsmall.sensors.training"):
        params.sinusoid.training.changed(params.sensors.training)
    with explained(lab.path, DropoutParams, "bsmall.sensors.dropout"):
        params.sinusoid.dropout.changed(params.sensors.dropout)


class Bsmall(Paper):
    def claims_in(self, lab: Lab) -> Sequence[Claim]:
        return list(claims_in(lab))


PAPER = Bsmall(
    BSMALL,
    "B-SMALL",
    [ImageScoring, VariantScoring, SinusoidScoring, SensorRecipe],
    {BSMALL: BsmallParams, VARIANTS: Variants},
    problems=problems,
    empty={VARIANTS: {}},
    results=SparseResults,
    report="shotlab.methods.bsmall.report",
)
