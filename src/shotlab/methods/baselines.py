"""The two baselines: prototypes of raw pixels, and a ResNet-12 that is pre-trained or given."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from shotlab.core.config import Changes
from shotlab.core.lab import Lab
from shotlab.core.layout import shared_root
from shotlab.core.params_file import explained
from shotlab.evaluation.method import Group, Method, Scoring
from shotlab.evaluation.params import LearnerParams
from shotlab.heads.head import Scorer
from shotlab.heads.prototypes import fit_prototypes
from shotlab.models.given import given_network
from shotlab.models.learner import Learner, Support
from shotlab.models.loading import load_model
from shotlab.training.loop import Job
from shotlab.training.pretrain import PretrainJob, Untrained
from shotlab.training.pretrain_params import PretrainParams
from shotlab.training.recipe import Recipe, Run

SECTIONS = {"pretrain": PretrainParams}
# They are the first rows of MetAdapt's tables, whose networks have the same stem.
GROUP = Group("evaluate", "", "metadapt", "MetAdapt")
# Each one's `model`, unless `evaluate.learners` gives the name another.
MODELS = {"pixels": "pixels", "resnet12": "pretrain"}
COMMANDS = ("predict", "fit")


class Pixels(Learner):
    """The floor that any trained model should clear."""

    batch = 1  # At 128 px, one episode's pixels take 40 MB in float64.

    def fit(self, support: Support) -> Scorer:
        score = fit_prototypes(support.features.flatten(2), support.labels, support.way)
        return lambda query: score(query.flatten(2).float())


def pretrain_on(lab: Lab, dataset: str) -> PretrainParams:
    """The section `pretrain`, with what the data set's entry under `data` changes in it."""
    written = lab.section("pretrain", PretrainParams)
    with explained(lab.path, PretrainParams, f"data.{dataset}.pretrain"):
        return written.changed(lab.data[dataset].pretrain)


def _job(run: Run) -> Job:
    if run.params.stem:
        return Untrained(given_network(run.params, run.size, shared_root()), run.validation)
    return PretrainJob(run.images, run.validation, run.params, run.seed)


def _stem_files(run: Run) -> list[Path]:
    """A Hub model's name is no file, unless it is a folder's."""
    if not (stem := run.params.stem):
        return []
    path = Path(stem.hub or stem.weights)
    return [path] if stem.weights or (shared_root() / path).is_dir() else []


PRETRAIN = Recipe(
    "pretrain",
    lambda run: pretrain_on(run.lab, run.dataset),
    _job,
    branch="",
    files=_stem_files,
    memory_advice="Raise pretrain.micro_batches, or lower pretrain.batch_size",
)


def on_pretrained_stem(scoring: Scoring) -> Learner:
    """Its last recipe's network. All that keep the pre-trained stem share that stem's work."""
    network = load_model(scoring.runs[-1].model_file())
    network.stem = scoring.shared("pre-trained stem", lambda: network.stem)
    network.head.prior = scoring.lab.evaluate.centre_prior
    return scoring.hardware.place(network)


def scored_on_stem(lab: Lab, params: Changes, commands: Sequence[str]) -> Changes:
    """Those two fields of a method that is `on_pretrained_stem`. No command uses `centre_prior`."""
    prior = lab.evaluate.centre_prior
    return {"params": params | {"centre_prior": prior}, "commands": () if prior else commands}


def as_trained(name: str, recipe: Recipe, **fields: Any) -> Method:
    """A stored network, scored as it is, on the training classes too."""
    usual: dict[str, Any] = {
        "splits": ("val", "test", "train"),
        "commands": COMMANDS,
        "plain": True,
    }
    return Method(name, [recipe], **usual | fields)


def methods(lab: Lab) -> Iterator[Method]:
    for dataset in lab.data if lab.at("pretrain") else ():
        if not pretrain_on(lab, dataset).normalise and lab.evaluate.centre_prior:
            raise lab.error(
                "evaluate.centre_prior needs pretrain.normalise. Set that, or take it out."
            )
    models = {name: model for name, model in MODELS.items() if not lab.describes(name)}
    entries = lab.evaluate.learners
    for name in dict.fromkeys([*models, *entries]):
        entry = entries.get(name, LearnerParams())
        model = models.get(name, entry.model)
        if entry.adapts and (model == "pixels" or name in models):
            raise lab.error(
                f"evaluate.learners.{name}: a baseline takes no alpha, flip or finetune. The rows "
                "resnet12_flip and resnet12_finetune have the last two."
            )
        if model == "pixels":
            yield Method(name, learner=lambda _: Pixels(), group=GROUP)
        elif model == "pretrain" and not entry.adapts:
            fields = scored_on_stem(lab, {}, COMMANDS)
            yield as_trained(name, PRETRAIN, learner=on_pretrained_stem, group=GROUP, **fields)
