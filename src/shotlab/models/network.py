"""The network that the `pretrain` stage makes."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from shotlab.heads.scaled import ScaledHead
from shotlab.models.learner import Learner
from shotlab.models.native.compiled_layer import compiled_block
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.models.resnet12 import Stem, last_block
from shotlab.training.params import SGDParams
from shotlab.training.pretrain_params import PretrainParams


class PretrainedNetwork(Learner):
    """ResNet-12, or a `hub` model with no block, and a head. MetAdapt replaces the block."""

    def __init__(self, pretrain: PretrainParams, hub: HubStem | None = None) -> None:
        super().__init__(
            hub or Stem(pretrain.backbone, *pretrain.pixel_statistics, pretrain.stem_side),
            None if hub else last_block(pretrain.backbone),
            ScaledHead(pretrain.head, pool=pretrain.pool, normalise=pretrain.normalise),
        )
        self.pretrain, self.label_smoothing = pretrain, pretrain.label_smoothing

    def optimizer(self, weights: list[nn.Parameter], params: SGDParams) -> Optimizer:
        if not self.pretrain.muon_lr:
            return super().optimizer(weights, params)
        return AdamW(weights, params.lr, (params.momentum, 0.999), weight_decay=params.weight_decay)

    def configuration(self) -> dict[str, Any]:
        return {"pretrain": self.pretrain.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(PretrainParams.model_validate(configuration["pretrain"]), hub)


@torch.autocast("cpu", enabled=False)
def compiled_stages(network: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """The maps of a ResNet-12's stem and of its last block, by the compiled layers."""
    x = network.stem.scaled(images)
    for block in network.stem.blocks:
        x = compiled_block(block, x)
    x = network.stem.shrunk(x)
    return x, compiled_block(network.block, x)
