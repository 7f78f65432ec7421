"""`best` in the lab: its members, their readout, the student, and the rows that they give."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor

from shotlab import heads
from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.hashing import derive_seed
from shotlab.core.lab import Lab
from shotlab.core.space import StudyParams
from shotlab.data.imageset import ImageSet
from shotlab.errors import ShotlabError
from shotlab.evaluation.method import Group, Method, Scoring
from shotlab.methods.baselines import as_trained
from shotlab.methods.best.member import Member
from shotlab.methods.best.network import BestNetwork, TransductiveLearner, ensemble_of, stage_maps
from shotlab.methods.best.params import BestParams, MemberParams, MuonParams
from shotlab.methods.best.student import SingleJob
from shotlab.methods.best.training import MemberJob, MuonJob
from shotlab.models.learner import Learner
from shotlab.models.loading import load_model
from shotlab.training.loop import Point
from shotlab.training.pretrain import Untrained
from shotlab.training.recipe import Recipe, Run, Training

BEST, SINGLE, TRANSDUCTIVE = "best", "best_single", "best_transductive"
MEMBERS, VARIANTS, TUNE = "best_members", "best_variants", "tune_best"


class Variant(Params):
    """`best`'s recipe for each of `datasets`, trained again on the classes of these splits."""

    datasets: Distinct[Name]
    train_on: Distinct[Literal["train", "val"]] = ["train"]


SECTIONS = {
    BEST: dict[Name, BestParams],
    MEMBERS: dict[Name, MemberParams],
    SINGLE: dict[Name, MuonParams],
    TRANSDUCTIVE: Changes,
    VARIANTS: dict[Name, Variant],
    TUNE: dict[Name, StudyParams],
}


def methods(lab: Lab) -> Iterator[Method]:
    datasets = lab.section(BEST, SECTIONS[BEST])
    variants = lab.section(VARIANTS, SECTIONS[VARIANTS]).items()
    for problem in _problems(lab, {f"{VARIANTS}.{name}": one.datasets for name, one in variants}):
        raise lab.error(problem)
    for dataset in datasets:
        readout = readout_recipe(lab, dataset)
        yield as_trained(BEST, readout, learner=_network, **_scored(BEST, dataset))
        if entry := lab.at(TRANSDUCTIVE):
            params = {"head": entry["head"], **heads.from_entry(entry).model_dump()}
            yield Method(
                TRANSDUCTIVE, [readout], _with_head, params=params, **_scored(BEST, dataset)
            )
        if dataset in lab.at(SINGLE, {}):
            yield as_trained(
                SINGLE, _student(readout), learner=_network, **_scored(SINGLE, dataset)
            )
    for name, variant in variants:
        # With the validation classes it has had more than the others, and knows those too well.
        apart = {"splits": ["test"], "control": True} if "val" in variant.train_on else {}
        for dataset in variant.datasets:
            readout = readout_recipe(lab, dataset, name, variant.train_on)
            yield Method(name, [readout], _network, **_scored(name, dataset), **apart)  # type: ignore[arg-type]


def _scored(name: str, dataset: str) -> Changes:
    return {"group": Group(f"evaluate_{name}", name, BEST, "`best`"), "datasets": [dataset]}


def _problems(lab: Lab, variants: dict[str, list[str]]) -> Iterator[str]:
    recipes = lab.section(BEST, SECTIONS[BEST])
    by_dataset = {name: [*lab.section(name, SECTIONS[name])] for name in (SINGLE, TUNE)}
    for place, datasets in (variants | by_dataset).items():
        for dataset in set(datasets) - set(recipes):
            yield f"{place} has {dataset}, and {BEST} has not. Take it out, or add it there."
    for dataset, params in recipes.items():
        for name in set(params.members) - set(lab.section(MEMBERS, SECTIONS[MEMBERS])):
            yield f"{BEST}.{dataset} reads {name}, which has no entry under {MEMBERS}."
        for name in set(params.turns) - set(params.members):
            yield (
                f"{BEST}.{dataset} has turns for {name}, which is not one of its members. "
                f"Name one of {', '.join(params.members)}."
            )
    for name in (BEST, SINGLE, TRANSDUCTIVE, *lab.at(VARIANTS, {})) if recipes else ():
        if (entry := lab.evaluate.learners.get(name)) and entry.adapts:
            yield f"evaluate.learners.{name} takes only episodes: it has no block to adapt."
    if entry := lab.section(TRANSDUCTIVE, Changes):
        try:
            if not heads.from_entry(entry).transductive:
                yield f"{TRANSDUCTIVE}.head is {entry['head']}, which is inductive. Name another."
        except ShotlabError as error:
            yield f"{TRANSDUCTIVE}: {error}"


def readout_recipe(
    lab: Lab, dataset: str, name: str = BEST, splits: Sequence[str] = ("train",)
) -> Recipe:
    """The recipe that joins the data set's members under their readout.

    With an entry under `tune_best`, it takes the winner of `best`'s study, and so do the variants.
    """
    written, study = lab.section(f"{BEST}.{dataset}", BestParams), f"{TUNE}.{dataset}"

    def params(run: Run) -> BestParams:
        tried = written.changed(run.tuned)
        for member in set(tried.members) - set(written.members):
            raise lab.error(f"{study}.space has the member {member}. Add it to {BEST}.{dataset}.")
        return tried

    tuned = dataset in lab.at(TUNE, {})
    return Recipe(
        name,
        params,
        lambda run: ReadoutJob(run, splits),
        [_member(name, member, splits) for member in written.members],
        space=lab.study(study) if tuned and name == BEST else None,
        tuned_as=[readout_recipe(lab, dataset)] if tuned and name != BEST else [],
        section=BEST,
        artifact="readout",
        parallel=False,
    )


class ReadoutJob(Untrained):
    """Fits the readout to the run's members. The trials of a study share those members' maps."""

    network: BestNetwork

    def __init__(self, run: Run, splits: Sequence[str] = ("train",)) -> None:
        files = {one.variant: run.of(one).model_file() for one in run.recipe.starts_from}
        members = {name: cast(Member, load_model(files[name])) for name in run.params.members}
        images, seed = _images(run, splits), derive_seed(run.seed, BEST)
        network = ensemble_of(members, run.params, images, run.hardware, seed, run.shared)
        super().__init__(network, run.validation)
        self.shared = run.shared

    @torch.no_grad()
    def features(self) -> Tensor:
        """What the network gives for each validation image."""
        ensemble, validation = self.network.stem, self.validation
        stages = stage_maps(ensemble, validation.images, "val", validation.hardware, self.shared)
        return torch.cat(ensemble.read(stages), 1)[..., None, None]

    def validate(self) -> Point:
        return self.validation.score(self.features(), self.network.logits)


def _member(branch: str, name: str, splits: Sequence[str]) -> Recipe:
    def params(run: Run) -> MemberParams:
        written = run.lab.section(f"{MEMBERS}.{name}", MemberParams)
        # Once it trains on the validation classes, none are left to choose a checkpoint by.
        return written.changed({"keep": "last"} if "val" in splits else {})

    def job(run: Run) -> Training:
        seed = derive_seed(run.seed, name)
        return _counted(run, MemberJob(_images(run, splits), run.validation, run.params, seed))

    return Recipe(
        f"{branch}_member",
        params,
        job,
        variant=name,
        section="member",
        branch=branch,
        artifact=f"members/{name}",
        memory_advice=f"Raise the member's micro_batches under {MEMBERS}, or lower its batch_size",
    )


def _student(teacher: Recipe) -> Recipe:
    def job(run: Run) -> Training:
        network, seed = as_compiled(run.of(teacher)), derive_seed(run.seed, SINGLE)
        return _counted(run, SingleJob(network, run.images, run.validation, run.params, seed))

    return Recipe(
        SINGLE,
        lambda run: run.lab.section(f"{SINGLE}.{run.dataset}", MuonParams),
        job,
        [teacher],
        artifact="student",
        memory_advice=f"Raise micro_batches under {SINGLE}, or lower its batch_size",
    )


def _counted(run: Run, job: MuonJob) -> Training:
    """A training whose record has the number of its operations."""

    def save(file: Path) -> Changes:
        job.network.save(file, run.fingerprint, run.size)
        return {"operations": job.operations}

    return Training(job, save=save)


def _images(run: Run, splits: Sequence[str]) -> ImageSet:
    if "val" not in splits:
        return run.images
    sets = {"": run.images, "val/": run.val_images} if "train" in splits else {"": run.val_images}
    counts = {f"{key}{name}": n for key, one in sets.items() for name, n in one.counts.items()}
    return ImageSet(np.concatenate([one.images for one in sets.values()]), counts)


def as_compiled(run: Run) -> BestNetwork:
    """The run's stored network. A backbone is compiled if the members that it came from are."""
    network = cast(BestNetwork, load_model(run.model_file()))
    members = (one for one in run.lineage() if one.recipe.variant)
    compiled = {one.recipe.variant: one.params.compiles(run.hardware) for one in members}
    for name, backbone in zip(network.params.members, network.stem.backbones, strict=True):
        backbone.compiled = all(compiled.values()) if run.recipe.name == SINGLE else compiled[name]
    return network


def _network(scoring: Scoring) -> Learner:
    """The stored network, which the rows of one stage share, and so its features."""
    return scoring.shared(BEST, lambda: scoring.hardware.place(as_compiled(scoring.runs[0])))


def _with_head(scoring: Scoring) -> Learner:
    return TransductiveLearner(_network(scoring), heads.from_entry(scoring.method.params))
