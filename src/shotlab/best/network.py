"""The backbone and its readout, as a network that is stored and scored like the others."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.backbones.pretrained.hub_stem import HubStem
from shotlab.best.backbone import Backbone
from shotlab.best.params import BestParams
from shotlab.heads.head import Head
from shotlab.pretraining.network import Network


class Pooled(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        parts = [maps.mean((2, 3)) for maps in self.backbone(images)[1:]]
        return torch.cat([nn.functional.normalize(part) for part in parts], 1)[..., None, None]


class BestNetwork(Network):
    def __init__(self, params: BestParams) -> None:
        nn.Module.__init__(self)  # It has none of ResNet-12's parts.
        self.params = params
        self.stem = Pooled(Backbone(params.widths))
        self.block = nn.Identity()
        self.head = Head("prototypes", pool=True, normalise=True)

    def configuration(self) -> dict[str, Any]:
        return {"best": self.params.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(BestParams.model_validate(configuration["best"]))
