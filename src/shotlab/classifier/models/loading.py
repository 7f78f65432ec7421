"""What a `--model` names."""

import re
from os import PathLike
from pathlib import Path

from shotlab.classifier.models import trained
from shotlab.core.storage import kind_of
from shotlab.errors import ShotlabError
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.encoder import CONFIG, WEIGHTS, Encoder, check_resolution

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.safetensors)(?<!\.onnx)(@[\w./-]+)?", re.ASCII)


def load_model(model: str | PathLike[str], resolution: int | None) -> Encoder | trained.TiedModel:
    """A file that the pipeline trained, a folder, or else a name on the Hub."""
    check_resolution(resolution)
    name, path = str(model), Path(model)
    if not path.exists():
        if not (isinstance(model, str) and HUB_NAME.fullmatch(name)):
            raise ShotlabError(
                f"There is no model at {name}. Give a file, a folder, or a Hub name as OWNER/MODEL."
            )
        return hub.pretrained(name, hub.download(name), resolution)
    if (path / CONFIG).is_file():
        return hub.pretrained(path.resolve().name, path.resolve(), resolution)
    if (path / WEIGHTS).is_file():
        path /= WEIGHTS
    match kind_of(path):
        case "sparse":
            return trained.meta_learned(path, resolution)
        case "model" if trained.adapts(path):
            return trained.adaptive(path, resolution)
        case "model":
            return trained.TrainedEncoder(_short(path), path, resolution)
        case "classifier":
            raise ShotlabError(
                f"{path} is a fitted classifier, and has its own classes.\n"
                "Give it to `shotlab predict` without --support, or to `Classifier.load`."
            )
    raise ShotlabError(
        f"{path} is neither a whole model that shotlab wrote, nor a folder with a Hub model's "
        f"{CONFIG} and {WEIGHTS}. Check the path."
    )


def _short(path: Path) -> str:
    """From the profile on, which tells a project's models apart and names no user's folder."""
    _, found, below = path.as_posix().rpartition("artifacts/")
    return below if found else Path(path.parent.name, path.name).as_posix()
