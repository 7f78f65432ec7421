"""Every kind of training job, tiny, on any hardware."""

from helpers import CONTROL, DROPOUT, MEMBER, META, PRETRAIN, SEARCH, VALIDATION, blobs

from shotlab.methods.best.training import MemberJob
from shotlab.methods.bsmall.classification import Classification
from shotlab.methods.bsmall.job import MetaJob
from shotlab.methods.bsmall.params import ClassificationParams
from shotlab.methods.bsmall.sinusoids import Sinusoids
from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.features import StemFeatures
from shotlab.methods.metadapt.search import SearchJob
from shotlab.methods.plugins.controllers import PluginControl, PluginControlled
from shotlab.models.network import PretrainedNetwork
from shotlab.training.pretrain import PretrainJob
from shotlab.training.seeding import seeded
from shotlab.training.validation import Validation

KINDS = [
    "episodes",
    "classification",
    "search",
    "gumbel",
    "controllers",
    "sets",
    "member",
    "conv4",
    "sinusoids",
]


def job_on(hardware, kind, folder, **changes):
    """`folder` takes the cache of the stem's features."""
    validation = Validation(blobs(seed=1), VALIDATION, hardware)
    if kind in ("episodes", "classification"):
        params = PRETRAIN.changed({"objective": kind, "classifier_hidden": 8, **changes})
        return PretrainJob(blobs(), validation, params, 0)
    if kind == "member":
        return MemberJob(blobs(), validation, MEMBER.changed(changes), 0)
    if kind == "sinusoids":
        return MetaJob(Sinusoids(META.changed(changes), hardware), DROPOUT, 0)
    if kind == "conv4":
        params = ClassificationParams(**META.model_dump()).changed({"way": 3, "shot": 1, **changes})
        return MetaJob(Classification(blobs(), blobs(), params, hardware), None, 0)
    with seeded(0):
        features = StemFeatures(
            PretrainedNetwork(PRETRAIN), blobs(), validation, 1, folder / "cache.npy"
        )
    mixing = "gumbel" if kind == "gumbel" else "softmax"
    search = SearchJob(features, SEARCH.changed({"block.mixing": mixing, **changes}), 0)
    if kind == "sets":
        use = "shotlab.plugins.set_controller.SetController"
        params = PluginControl(**CONTROL.changed(changes).model_dump(), use=use)
        return ControllerJob(features, search.network, params, 0, PluginControlled)
    if kind == "controllers":
        return ControllerJob(features, search.network, CONTROL.changed(changes), 0)
    return search
