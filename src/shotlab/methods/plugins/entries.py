"""The `plugins` section of params.yaml, and the parameters in a plug-in's model file."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PositiveInt

from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.space import Range
from shotlab.training.pretrain_params import PretrainParams

KINDS = ("backbone", "head", "controller", "method")
PACKAGES = ("plugins.", "shotlab.plugins.")


def _is_in_reach(use: str) -> str:
    """A model's file names its class, so it may not name just any code on the machine."""
    module = use.rpartition(".")[0]
    if not (module.startswith(PACKAGES) and all(map(str.isidentifier, use.split(".")))):
        raise ValueError("name a class in plugins/, as plugins.FILE.CLASS")
    return use


ImportPath = Annotated[str, AfterValidator(_is_in_reach)]


class PluginEntry(Params):
    """`training` lists what differs from its counterpart's, and `space` what else is tuned."""

    use: ImportPath
    options: dict[str, Any] = {}
    training: Changes = {}
    space: dict[str, Range] = {}


class Plugins(Params):
    """All run on the first data set, and on `more_datasets`. `heads_on` is by backbone."""

    backbones: dict[Name, PluginEntry] = {}
    heads: dict[Name, PluginEntry] = {}
    controllers: dict[Name, PluginEntry] = {}
    methods: dict[Name, PluginEntry] = {}
    heads_on: dict[Name, Distinct[Name]] = {}
    more_datasets: Distinct[Name] = []

    def listed(self) -> Iterator[tuple[str, str, PluginEntry]]:
        """Each one's name, kind and entry."""
        for kind in KINDS:
            yield from ((name, kind, entry) for name, entry in getattr(self, f"{kind}s").items())


class Plugin(Params):
    """`options` go to the class's constructor. `code` is a digest of its files."""

    use: ImportPath
    options: dict[str, Any] = {}
    code: str = ""

    @property
    def module(self) -> str:
        return self.use.rpartition(".")[0]


class PluginTraining(PretrainParams, Plugin):
    """A backbone, a head or a whole method. `size` is the side of the images."""

    kind: Literal["backbone", "head", "method"]
    size: PositiveInt


class BasedTraining(PluginTraining):
    """A head over the plug-in backbone `base`."""

    base: Plugin
