"""A stem, a last block and a head, and the file that they are stored in."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.backbones.resnet12 import Stem, last_block
from shotlab.heads.head import Head
from shotlab.pretraining.params import PretrainParams
from shotlab.storage import read_arrays, write_arrays


class Network(nn.Module):
    """ResNet-12 with its head. MetAdapt's networks replace the block."""

    def __init__(self, pretrain: PretrainParams) -> None:
        super().__init__()
        self.pretrain = pretrain
        self.stem = Stem(pretrain.backbone)
        self.block: nn.Module = last_block(pretrain.backbone)
        self.head = Head(pretrain.head, pool=pretrain.pool, normalise=pretrain.normalise)

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) to (images, channels, height / 16, width / 16)."""
        return self.block(self.stem(images))

    def configuration(self) -> dict[str, Any]:
        """All that `configured` needs to build this network again."""
        return {"pretrain": self.pretrain.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any]) -> Self:
        return cls(PretrainParams.model_validate(configuration["pretrain"]))

    def save(self, path: Path, fingerprint: str) -> None:
        header = {"configuration": self.configuration(), "fingerprint": fingerprint}
        weights = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        write_arrays(path, "model", header, weights)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The stored network, on the CPU and in evaluation mode."""
        header, weights = read_arrays(path, "model")
        with torch.random.fork_rng(devices=[]):
            network = cls.configured(header["configuration"])
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return network.eval()
