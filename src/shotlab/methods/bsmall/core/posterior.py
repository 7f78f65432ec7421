"""A trained B-SMALL network as training left it: every weight's θ and log σ, and its parameters."""

from pathlib import Path

import torch

from shotlab.core.storage import read_arrays, write_arrays
from shotlab.methods.bsmall.core.job import MetaJob, meta_learner
from shotlab.methods.bsmall.core.maml import MetaLearner
from shotlab.methods.bsmall.core.networks import build
from shotlab.methods.bsmall.core.params import Architecture, ImageModel
from shotlab.methods.bsmall.core.variational import make_variational
from shotlab.training.device import Hardware


def save_posterior(path: Path, job: MetaJob, fingerprint: str) -> None:
    header = {"architecture": job.problem.architecture.model_dump(), "fingerprint": fingerprint}
    weights = job.model.named_parameters()
    arrays = {name: weight.detach().cpu().contiguous().numpy() for name, weight in weights}
    write_arrays(path, "posterior", header | {"params": job.params.model_dump()}, arrays)


def load_posterior(path: Path, hardware: Hardware) -> tuple[MetaLearner, Architecture, ImageModel]:
    header, arrays = read_arrays(path, "posterior")
    architecture = Architecture.model_validate(header["architecture"])
    params = ImageModel.model_validate(header["params"])
    make_variational(network := build(architecture), 0)
    for name, weight in network.named_parameters():
        weight.data = torch.tensor(arrays[name])
    return meta_learner(network, architecture, params, hardware), architecture, params
