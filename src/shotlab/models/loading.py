"""The one loader of models: those that shotlab stored, and those of the Hugging Face Hub."""

import re
import sys
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from shotlab.core.code import file_of
from shotlab.core.storage import kind_of, read_arrays
from shotlab.errors import ShotlabError
from shotlab.models.learner import Learner
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.encoder import CONFIG, WEIGHTS, check_resolution, unpacked
from shotlab.models.pretrained.hub_stem import HubStem

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.safetensors)(?<!\.onnx)(@[\w./-]+)?", re.ASCII)
# The first key that a stored configuration has gives its class, which is imported only then.
CLASSES = {
    "best": "shotlab.methods.best.network.BestNetwork",
    "member": "shotlab.methods.best.member.Member",
    "conv4": "shotlab.methods.protonet.Protonet",
    "plugin": "shotlab.methods.plugins.networks.PluginNetwork",
    "controllers": "shotlab.methods.metadapt.controllers.ControlledNetwork",
    "search": "shotlab.methods.metadapt.network.SearchedNetwork",
    "pretrain": "shotlab.models.network.PretrainedNetwork",
}
PLUGIN_CONTROLLERS = "shotlab.methods.plugins.controllers.PluginControlled"
WITHIN = ("shotlab.methods.", "shotlab.models.", "shotlab.plugins.", "plugins.")
SPARSE = "shotlab.methods.bsmall.learners.AdaptedLearner"
# A file names one of these methods by its key, and any other by its class's import path.
CATALOGUE = {
    "baseline_plus": "shotlab.methods.baseline_plus.BaselinePlus",
    "relation_net": "shotlab.methods.relation_net.RelationNet",
    "feat": "shotlab.methods.feat.Feat",
    "anil": "shotlab.methods.anil.Anil",
    "fomaml": "shotlab.methods.fomaml.Fomaml",
}


def load_model(model: str | PathLike[str], resolution: int | None = None) -> Learner:
    """A model that the pipeline trained (its file or folder), or a Hub model's name or folder.

    It is on the CPU, in evaluation mode. A Hub model is the `stem` of a learner with no head.
    """
    check_resolution(resolution)
    name, path = str(model), Path(model).expanduser()
    if (path / CONFIG).is_file():
        encoder = hub.pretrained(path.resolve().name, path.resolve(), resolution)
    elif path.exists():
        return _stored(file_of_model(path), resolution)
    elif isinstance(model, str) and HUB_NAME.fullmatch(name):
        encoder = hub.pretrained(name, hub.download(name), resolution)
    else:
        raise ShotlabError(
            f"There is no model at {name}. Give a file, a folder, or a Hub name as OWNER/MODEL."
        )
    learner = Learner(encoder)
    learner.resolution = encoder.resolution
    return learner.eval()


def file_of_model(model: str | PathLike[str]) -> Path:
    """The path itself, or the model's file if it is a training stage's folder."""
    path = Path(model).expanduser()
    return path / WEIGHTS if (path / WEIGHTS).is_file() else path


def _stored(path: Path, resolution: int | None) -> Learner:
    match kind_of(path):
        case "model":
            learner = _network(path)
            fixed = bool(learner.hub)
        case "sparse":
            learner, fixed = imported(SPARSE).load(path), True
        case "classifier":
            raise ShotlabError(
                f"{path} is a fitted classifier, and has its own classes.\n"
                "Give it to `shotlab predict` without --support, or to `Classifier.load`."
            )
        case _:
            raise ShotlabError(
                f"{path} is neither a whole model that shotlab wrote, nor a folder with a Hub "
                f"model's {CONFIG} and {WEIGHTS}.\nGive a training stage's folder, such as "
                "artifacts/demo/glyphs/seed-0/pretrain."
            )
    if fixed and resolution not in (None, own := learner.resolution):
        raise ShotlabError(f"{path} works only at a resolution of {own}. Leave the option out.")
    learner.resolution = resolution or learner.resolution
    return learner.eval()


def _network(path: Path) -> Learner:
    header, arrays = read_arrays(path, "model")
    configuration, side = header["configuration"], header.get("size")
    with torch.random.fork_rng(devices=[]), unpacked(arrays) as folder:
        stem = HubStem(hub.pretrained(str(path), folder, side)) if folder else None
        learner = imported(_class_path(configuration)).configured(configuration, stem)
    weights = {name: torch.tensor(value) for name, value in arrays.items()}
    learner.load_state_dict(weights | learner.hub_weights())
    learner.resolution = side
    return learner


def _class_path(configuration: dict[str, Any]) -> str:
    if "catalogue" in configuration:
        method = configuration["catalogue"]["method"]
        return CATALOGUE.get(method, method)
    if "use" in configuration.get("controllers", {}):
        return PLUGIN_CONTROLLERS
    return next((CLASSES[key] for key in CLASSES if key in configuration), min(configuration))


def imported(use: str) -> Any:
    """The module class with that import path, in shotlab or in the lab's plugins/ folder.

    A model's file names its class, so it may not name just any code on the machine.
    """
    module, _, name = use.rpartition(".")
    if not (use.startswith(WITHIN) and all(map(str.isidentifier, use.split(".")))):
        raise ShotlabError(f'This release has no method "{use}". Upgrade shotlab.')
    if file_of(module) is None:
        raise ShotlabError(
            f"{use} needs the file {module.replace('.', '/')}.py, and there is none in "
            f"{Path.cwd()}.\nCorrect the name, or run this in the project's folder."
        )
    if module.startswith("plugins.") and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    found = getattr(import_module(module), name, None)
    if not (isinstance(found, type) and issubclass(found, torch.nn.Module)):
        raise ShotlabError(f"{module} has no class {name} that is a torch.nn.Module. Check `use`.")
    return found
