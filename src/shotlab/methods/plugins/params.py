"""What a plug-in is trained with, and its model stored with."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PositiveInt

from shotlab.core.config import Params
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.training.pretrain_params import PretrainParams

FOLDER, OURS = "plugins", "shotlab.plugins"


def _is_in_reach(use: str) -> str:
    """A model's file names its class, so it may not name just any code on the machine."""
    module = use.rpartition(".")[0]
    if not (
        module.startswith((f"{FOLDER}.", f"{OURS}.")) and all(map(str.isidentifier, use.split(".")))
    ):
        raise ValueError(f"name a class in {FOLDER}/, as {FOLDER}.FILE.CLASS")
    return use


ImportPath = Annotated[str, AfterValidator(_is_in_reach)]


class Plugin(Params):
    """`options` go to the class's constructor. `code` is a digest of its files."""

    use: ImportPath
    options: dict[str, Any] = {}
    code: str = ""


class PluginTraining(PretrainParams, Plugin):
    """`size` is the side of the images."""

    kind: Literal["backbone", "head", "method"]
    size: PositiveInt


class BasedTraining(PluginTraining):
    """A head over the plug-in backbone `base`."""

    base: Plugin


class PluginControl(ControllerParams, Plugin):
    pass
