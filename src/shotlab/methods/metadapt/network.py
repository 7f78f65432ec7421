"""A frozen stem under a new last block."""

from typing import Any, Self

import torch
from torch import Tensor

from shotlab.methods.metadapt.block import Adapter, AdaptiveBlock, residual_path, warm_start
from shotlab.methods.metadapt.params import SearchParams
from shotlab.models.network import PretrainedNetwork
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.models.resnet12 import ResidualBlock, drop_block
from shotlab.training.pretrain_params import PretrainParams


class SearchedNetwork(PretrainedNetwork):
    def __init__(
        self, pretrain: PretrainParams, search: SearchParams, hub: HubStem | None = None
    ) -> None:
        super().__init__(pretrain, hub)
        self.search = search
        inputs, outputs = pretrain.backbone.widths[2:]
        outputs, drop = search.block.width or outputs, drop_block(pretrain.backbone)
        if hub:
            self.block = Adapter(hub.channels, search.block)
        elif search.block.kind == "dag":
            self.block = AdaptiveBlock(inputs, outputs, search.block, drop)
        else:
            self.block = ResidualBlock(inputs, outputs, drop)
        self.head.pool = pretrain.pool if search.pool is None else search.pool
        self.stem.requires_grad_(False)

    def configuration(self) -> dict[str, Any]:
        return super().configuration() | {"search": self.search.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(
            PretrainParams.model_validate(configuration["pretrain"]),
            SearchParams.model_validate(configuration["search"]),
            hub,
        )

    def use_compiled(self) -> None:
        """From now on a graph runs in C++, if `search.compiled` says so."""
        if isinstance(self.block, AdaptiveBlock):
            self.block.compiled = self.search.compiled

    @torch.no_grad()
    def start_from(self, pretrained: PretrainedNetwork, alpha: Tensor | None = None) -> None:
        """Take the stem and the head's scale, and for a warm start the last block too."""
        self.stem.load_state_dict(pretrained.stem.state_dict())
        self.head.scale.fill_(self.search.head_scale or pretrained.head.scale)
        if isinstance(self.block, AdaptiveBlock):
            if alpha is not None:
                self.block.alpha.copy_(alpha)
            elif self.search.warm_bias:
                self.block.alpha.copy_(self.search.warm_bias * residual_path(self.block))
        if not isinstance(pretrained.block, ResidualBlock):
            return
        self.block.get_submodule("drop").load_state_dict(pretrained.block.drop.state_dict())
        if self.search.warm_start and isinstance(self.block, AdaptiveBlock):
            warm_start(self.block, pretrained.block)
        elif self.search.warm_start:
            self.block.load_state_dict(pretrained.block.state_dict())
