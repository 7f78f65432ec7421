"""The `plugins` section of params.yaml."""

from collections.abc import Iterator
from typing import Any

from shotlab.core.config import Changes, Distinct, Name, Params
from shotlab.core.space import Range
from shotlab.methods.plugins.params import ImportPath

KINDS = ("backbone", "head", "controller", "method")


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
