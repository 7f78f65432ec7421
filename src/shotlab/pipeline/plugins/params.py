"""The `plugins` section of params.yaml."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

from shotlab.config import Params
from shotlab.pipeline.names import Changes, Name
from shotlab.pipeline.tuning.params import Range
from shotlab.plugins.params import ImportPath

Kind = Literal["backbone", "head", "controller", "method"]


class PluginEntry(Params):
    """`training` lists what differs from its counterpart's, and `space` what else is tuned."""

    use: ImportPath
    options: dict[str, Any] = {}
    training: Changes = {}
    space: dict[str, Range] = {}


class Plugins(Params):
    backbones: dict[Name, PluginEntry] = {}
    heads: dict[Name, PluginEntry] = {}
    controllers: dict[Name, PluginEntry] = {}
    methods: dict[Name, PluginEntry] = {}

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self._all()]

    def kind(self, name: str | None) -> Kind | None:
        return next((kind for other, kind, _ in self._all() if other == name), None)

    def entry(self, name: str) -> PluginEntry:
        return next(entry for other, _, entry in self._all() if other == name)

    def _all(self) -> Iterator[tuple[str, Kind, PluginEntry]]:
        for kind in get_args(Kind):
            yield from ((name, kind, entry) for name, entry in getattr(self, f"{kind}s").items())
