"""A plug-in backbone, head or whole method, as a learner."""

import math
from collections.abc import Callable
from functools import cached_property
from numbers import Real
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.errors import ShotlabError
from shotlab.heads.head import Scorer
from shotlab.heads.scaled import ScaledHead
from shotlab.methods.plugins.classes import build, class_of, hooks_of, shaped
from shotlab.methods.plugins.entries import BasedTraining, Plugin, PluginTraining
from shotlab.models.foreign import channels_first, features_in
from shotlab.models.learner import Batch, Learner
from shotlab.models.network import PretrainedNetwork
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.params import SGDParams
from shotlab.training.validation import Classify


class PluginNetwork(PretrainedNetwork):
    """A head or a method starts from the `pretrained` network, which a head leaves frozen.

    A model that was stored without `either_layout` takes all its maps as having channels first.
    """

    adapts = True

    def __init__(
        self,
        params: PluginTraining,
        hub: HubStem | None = None,
        pretrained: Learner | None = None,
        either_layout: bool = True,
    ) -> None:
        super().__init__(params, hub)
        self.either_layout: bool = getattr(pretrained, "either_layout", either_layout)
        self.params, kind = params, class_of(params)
        if isinstance(params, BasedTraining):
            base = self.base = build(class_of(params.base), params.base)
            self.stem, self.block = self._as_stem(base, params.base), nn.Identity()
            if pretrained:
                base.load_state_dict(pretrained.get_submodule("plugin").state_dict())
        elif pretrained:
            self.load_state_dict(pretrained.state_dict())
        maps = self.eval()(torch.zeros(1, params.size, params.size, 3)).detach()
        if params.kind == "backbone":
            plugin = self.plugin = build(kind, params)
            self.stem, self.block = self._as_stem(plugin, params), nn.Identity()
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
            self.stem, self.block = (
                _Call(lambda x: features_in(embed(_theirs(x)), params.use)),
                nn.Identity(),
            )
            self.head = _Classifying(plugin.__call__, lambda features: features, params)
        self.transductive = bool(getattr(self.plugin, "transductive", False))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.params.kind == "head":
            for name in {"stem", "block", "base"} & self._modules.keys():
                self.get_submodule(name).eval()
        return self

    @cached_property
    def hooks(self) -> dict[str, Callable]:
        """The plug-in's own `loss`, `optimizer` and `lr_factor`, where its class has them."""
        return hooks_of(self.plugin, self.params, ["embed"] if self.params.kind == "method" else [])

    def rate(self, step: int, params: SGDParams) -> float:
        if not (own := self.hooks.get("lr_factor")):
            return super().rate(step, params)
        factor = own(done := step / params.steps)
        if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
            raise ShotlabError(
                f"{self.params.use}.lr_factor({done:g}) returned {factor!r}. It must return a "
                "float that is 0 or more."
            )
        return params.lr * float(factor)

    def loss(self, batch: Batch) -> Tensor:
        own = self.hooks.get("loss")
        return shaped(own(batch), self.params, ".loss") if own else super().loss(batch)

    def optimizer(self, weights: list[nn.Parameter], params: SGDParams) -> Optimizer:
        own = self.hooks.get("optimizer")
        optimizer = own(weights, params.lr) if own else super().optimizer(weights, params)
        if not isinstance(optimizer, Optimizer):
            raise ShotlabError(f"{self.params.use}.optimizer must return a torch Optimizer.")
        return optimizer

    def configuration(self) -> dict[str, Any]:
        return {"plugin": self.params.model_dump(), "either_layout": self.either_layout}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        model = BasedTraining if "base" in configuration["plugin"] else PluginTraining
        params = model.model_validate(configuration["plugin"])
        return cls(params, hub, either_layout=configuration.get("either_layout", False))

    def _as_stem(self, backbone: nn.Module, plugin: Plugin) -> nn.Module:
        def maps(images: Tensor) -> Tensor:
            features = features_in(backbone(_theirs(images)), plugin.use)
            if features.ndim != 4:
                return features.flatten(1)[..., None, None]
            return channels_first(features) if self.either_layout else features

        return _Call(maps)


class _Call(nn.Module):
    """Holds no weights, so that the plug-in's are stored once."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


class _Classifying(ScaledHead):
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
