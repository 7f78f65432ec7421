"""A ResNet-12 that a user trained: with shotlab, or with code in MetaOptNet's lineage."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from shotlab.errors import ShotlabError
from shotlab.models.params import ResNetParams
from shotlab.models.resnet12 import Stem, last_block

THEIRS = re.compile(r"layer([1-4])\.(?:0\.)?(conv[123]|bn[123]|downsample\.[01])\.(\w+)$")
LAYERS = {"downsample.0": "shortcut.conv", "downsample.1": "shortcut.norm"} | {
    f"{theirs}{number}": f"{name}.{ours}"
    for number, name in enumerate(("first", "second", "third"), 1)
    for theirs, ours in (("conv", "conv"), ("bn", "norm"))
}
BLOCKS = ("stem.blocks.0", "stem.blocks.1", "stem.blocks.2", "block")


def read_resnet12(path: Path) -> dict[str, Tensor]:
    """The four blocks' weights, under our names. A pickle may hold tensors and plain values."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive or pickle may raise anything.
        raise ShotlabError(
            f"{path} cannot be read as weights ({type(error).__name__}).\nGive a safetensors "
            "file, or a state dict from `torch.save` that holds no objects but tensors."
        ) from None
    weights: dict[str, Tensor] = {}
    for name, value in _tensors(stored):
        if found := THEIRS.search(name):
            name = f"{BLOCKS[int(found[1]) - 1]}.{LAYERS[found[2]]}.{found[3]}"
        if name in weights:
            raise ShotlabError(f"{path} holds several networks. Save the one to use by itself.")
        if name.startswith(BLOCKS):
            weights[name] = value
    needed = [f"{block}.{layer}.weight" for block in BLOCKS for layer in LAYERS.values()]
    if missing := [name for name in needed if name not in weights]:
        raise ShotlabError(
            f"{path} is no ResNet-12: it has nothing for {missing[0]}.\nGive a model of the "
            "`pretrain` stage, or weights named as MetaOptNet's, such as layer1.0.conv1.weight."
        )
    for name, expected in _shapes(widths_of(weights)).items():
        if name in weights and weights[name].shape != expected.shape:
            raise ShotlabError(
                f"{path} is no ResNet-12: its {name} is {tuple(weights[name].shape)}, and not "
                f"{tuple(expected.shape)}.\nGive any other network as a Hub model's name or folder."
            )
    return weights


def _shapes(widths: list[int]) -> dict[str, Tensor]:
    with torch.device("meta"):
        params = ResNetParams(widths=widths)
        return Stem(params).state_dict(prefix="stem.") | last_block(params).state_dict(
            prefix="block."
        )


def widths_of(weights: Mapping[str, Tensor]) -> list[int]:
    return [len(weights[f"{block}.first.conv.weight"]) for block in BLOCKS]


def _tensors(stored: object) -> Iterator[tuple[str, Tensor]]:
    """Checkpoints nest the weights under a name of their own choosing."""
    for name, value in stored.items() if isinstance(stored, Mapping) else ():
        yield from [(str(name), value)] if isinstance(value, Tensor) else _tensors(value)
