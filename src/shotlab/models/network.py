"""A stem, a last block and a head, and the file that they are stored in."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from shotlab.core.storage import read_arrays, write_arrays
from shotlab.heads.head import Head
from shotlab.models.pretrained import hub
from shotlab.models.pretrained.encoder import unpacked
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.models.resnet12 import Stem, last_block
from shotlab.training.pretrain_params import PretrainParams


class Network(nn.Module):
    """ResNet-12, or a `hub` model with no block, and a head. MetAdapt replaces the block."""

    transductive = False

    def __init__(self, pretrain: PretrainParams, hub: HubStem | None = None) -> None:
        super().__init__()
        self.pretrain = pretrain
        self.stem: nn.Module = hub or Stem(pretrain.backbone, *pretrain.pixel_statistics)
        self.block: nn.Module = nn.Identity() if hub else last_block(pretrain.backbone)
        self.head = Head(pretrain.head, pool=pretrain.pool, normalise=pretrain.normalise)

    @property
    def hub(self) -> HubStem | None:
        return next((part for part in self.modules() if isinstance(part, HubStem)), None)

    @property
    def size(self) -> int:
        """Its parameters, less the head's scale."""
        return sum(weight.numel() for weight in self.parameters()) - self.head.scale.numel()

    def forward(self, images: Tensor) -> Tensor:
        """(images, height, width, RGB) to (images, channels, height / 16, width / 16)."""
        return self.block(self.stem(images))

    @torch.no_grad()
    def width(self, size: int) -> int:
        """The channels of its output, for images of side `size`."""
        return self.eval()(torch.zeros(1, size, size, 3, device=self.head.scale.device)).shape[1]

    def configuration(self) -> dict[str, Any]:
        """All that `configured` needs to build this network again."""
        return {"pretrain": self.pretrain.model_dump()}

    @classmethod
    def configured(cls, configuration: dict[str, Any], hub: HubStem | None) -> Self:
        return cls(PretrainParams.model_validate(configuration["pretrain"]), hub)

    def save(self, path: Path, fingerprint: str, size: int | None = None) -> None:
        """`size` is the side of its images. A Hub model is stored as its own files."""
        header = {"configuration": self.configuration(), "fingerprint": fingerprint, "size": size}
        state, frozen = self.state_dict(), self._hub_names()
        arrays = {name: value.cpu().numpy() for name, value in state.items() if name not in frozen}
        write_arrays(
            path, "model", header, arrays | (self.hub.encoder.packed() if self.hub else {})
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """The stored network, on the CPU and in evaluation mode."""
        header, arrays = read_arrays(path, "model")
        with torch.random.fork_rng(devices=[]), unpacked(arrays) as folder:
            stem = HubStem(hub.pretrained(str(path), folder, header["size"])) if folder else None
            network = cls.configured(header["configuration"], stem)
        state = network.state_dict()
        weights = {name: torch.tensor(value) for name, value in arrays.items()}
        network.load_state_dict(weights | {name: state[name] for name in network._hub_names()})
        return network.eval()

    def _hub_names(self) -> set[str]:
        return {
            name
            for place, part in self.named_modules(remove_duplicate=False)
            if isinstance(part, HubStem)
            for name in part.state_dict(prefix=f"{place}.")
        }
