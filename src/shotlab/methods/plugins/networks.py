"""A plug-in backbone, head or whole method, as a stem, a block and a head."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.errors import ShotlabError
from shotlab.heads.head import Head
from shotlab.heads.shapes import Scorer
from shotlab.methods.plugins.building import build, class_of, shaped
from shotlab.methods.plugins.params import BasedTraining, PluginTraining
from shotlab.models.network import Network
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.validation import Classify


class PluginNetwork(Network):
    """A head or a method starts from the `pretrained` network, which a head leaves frozen."""

    def __init__(
        self, params: PluginTraining, hub: HubStem | None = None, pretrained: Network | None = None
    ) -> None:
        super().__init__(params, hub)
        self.params, kind = params, class_of(params)
        if isinstance(params, BasedTraining):
            base = self.base = build(class_of(params.base), params.base)
            self.stem, self.block = _as_stem(base), nn.Identity()
            if pretrained:
                base.load_state_dict(pretrained.get_submodule("plugin").state_dict())
        elif pretrained:
            self.load_state_dict(pretrained.state_dict())
        maps = self.eval()(torch.zeros(1, params.size, params.size, 3)).detach()
        if params.kind == "backbone":
            plugin = self.plugin = build(kind, params)
            self.stem, self.block = _as_stem(plugin), nn.Identity()
        elif params.kind == "head":
            self.requires_grad_(False)
            self.plugin = build(kind, params, features=self.head.rows(maps[None]).shape[2])
            self.head = _Classifying(self.plugin.__call__, self.head.rows, params)
        else:
            network = _ForPlugins(self.stem, self.block)
            plugin = self.plugin = build(kind, params, network=network, channels=maps.shape[1])
            if not callable(embed := getattr(plugin, "embed", None)):
                raise ShotlabError(f"{params.use} is a whole method, so it needs embed(images).")
            self.frozen = hub and hub.requires_grad_(False)  # It is stored as its own files.
            self.stem, self.block = _Call(lambda x: embed(_theirs(x))), nn.Identity()
            self.head = _Classifying(plugin.__call__, lambda features: features, params)
        self.transductive = bool(getattr(self.plugin, "transductive", False))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.params.kind == "head":
            for name in {"stem", "block", "base"} & self._modules.keys():
                self.get_submodule(name).eval()
        return self

    def configuration(self) -> dict[str, Any]:
        return {"plugin": self.params.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        model = BasedTraining if "base" in configuration["plugin"] else PluginTraining
        return cls(model.model_validate(configuration["plugin"]), hub)


class _Call(nn.Module):
    """Holds no weights, so that the plug-in's are stored once."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


class _Classifying(Head):
    def __init__(
        self, classify: Classify, prepare: Callable[[Tensor], Tensor], params: PluginTraining
    ) -> None:
        super().__init__(params.head)
        self.classify, self.prepare, self.params = classify, prepare, params

    def fit(self, support: Tensor, labels: Tensor, way: int) -> Scorer:
        def score(query: Tensor) -> Tensor:
            fitted, scored = (self.prepare(features).contiguous() for features in (support, query))
            logits = self.classify(fitted, labels, scored, way)
            episodes, queries = query.shape[:2]
            return self.scale * shaped(logits, self.params, episodes=episodes, Q=queries, way=way)

        return score


class _ForPlugins(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(255 * images.permute(0, 2, 3, 1)).contiguous()


def _theirs(images: Tensor) -> Tensor:
    """Plug-ins get images as torchvision has them: (images, RGB, height, width), from 0 to 1."""
    return images.permute(0, 3, 1, 2).contiguous() / 255


def _as_stem(backbone: nn.Module) -> nn.Module:
    return _Call(lambda images: _as_maps(backbone(_theirs(images))))


def _as_maps(features: Tensor) -> Tensor:
    return features if features.ndim == 4 else features.flatten(1)[..., None, None]
