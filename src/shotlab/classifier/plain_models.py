"""The default and the fast models in plain torch, for a stored classifier.

Importing timm and Transformers takes longer than all else before the first answer. These run the
same weights. Any other model is still built by its own library.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights

from shotlab.models.pretrained.encoder import CONFIG, NOTE, WEIGHTS
from shotlab.models.pretrained.hub import HubEncoder
from shotlab.models.pretrained.hub_files import needed
from shotlab.models.pretrained.pixels import Pixels

Weights = dict[str, Tensor]
# A stem, the layers that `Layers` reads, and a head.
Parts = tuple[nn.Module, list[nn.Module], nn.Module]
USUAL_ARGUMENTS = {"in_chans": 3, "num_classes": 1000, "global_pool": "avg"}
ATTENTION = ("query", "key", "value")
DINOV2 = {"model_type": "dinov2", "hidden_act": "gelu", "use_swiglu_ffn": False, "qkv_bias": True}


class Step(nn.Module):
    """A function of its weights and an input. It takes those under `prefix` out of `weights`."""

    def __init__(self, run: Callable[..., Tensor], weights: Weights, prefix: str) -> None:
        super().__init__()
        self.run = run
        for name in [name for name in weights if name.startswith(prefix)]:
            self.put(name.removeprefix(prefix), weights.pop(name))

    def forward(self, x: Tensor) -> Tensor:
        return self.run(self, x)

    def put(self, name: str, values: Tensor | None) -> None:
        self.register_buffer(name.replace(".", "/"), values)

    def get(self, name: str) -> Any:
        return self._buffers.get(name.replace(".", "/"))

    def pair(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self.get(f"{name}.weight"), self.get(f"{name}.bias")

    def conv(self, x: Tensor, name: str, norm: str = "", stride: int = 1) -> Tensor:
        """A padded convolution. The batch norm named `norm` is folded into it at its first use."""
        if (variance := self.get(f"{norm}.running_var")) is not None:
            kernel, shift = fuse_conv_bn_weights(
                *self.pair(name), self.get(f"{norm}.running_mean"), variance, 1e-5, *self.pair(norm)
            )
            self.put(
                f"{name}.weight", kernel.detach().contiguous(memory_format=torch.channels_last)
            )
            self.put(f"{name}.bias", shift.detach())
            self.put(f"{norm}.running_var", None)
        weight, bias = self.pair(name)
        groups = x.shape[1] // weight.shape[1]
        return F.conv2d(x, weight, bias, stride, weight.shape[2] // 2, groups=groups)


class PlainEncoder(HubEncoder):
    probe_images = 0

    def forward(self, images: Tensor) -> Tensor:
        stem, layers, head = self.network.children()
        return head(layers(stem(self.normalised(images))))


def plain_encoder(name: str, folder: Path, resolution: int) -> PlainEncoder | None:
    """The model in a folder that `unpacked` made, or None if it is not one of those here."""
    if not (folder / CONFIG).exists():
        return None
    settings, note = (json.loads((folder / file).read_bytes()) for file in (CONFIG, NOTE))
    is_dinov2 = DINOV2.items() <= settings.items()
    is_usual = (settings.get("model_args") or {}).items() <= USUAL_ARGUMENTS.items()
    if not ("pixels" in note and is_usual and (is_dinov2 or settings.get("architecture") in TIMM)):
        return None
    # A copy, since the folder is about to be deleted.
    weights = {k: x.to(torch.float32, copy=True) for k, x in load_file(folder / WEIGHTS).items()}
    if not is_dinov2:
        stem, layers, head = TIMM[settings["architecture"]](weights)
    elif "embeddings.cls_token" in weights:
        stem, layers, head = _dinov2(weights, settings, resolution)
    else:  # It was saved with a head, under other names.
        return None
    files = {file: folder / file for file in needed(folder)}
    encoder = PlainEncoder(name, resolution, files, Pixels(**note["pixels"]))
    encoder.network = nn.ModuleDict({"stem": stem, "layers": nn.Sequential(*layers), "head": head})
    return encoder.eval()


def _dinov2(weights: Weights, settings: dict[str, Any], resolution: int) -> Parts:
    """Oquab et al., 2023. The positions are brought to the resolution once."""
    patch, heads = settings["patch_size"], settings["num_attention_heads"]
    positions = weights[key := "embeddings.position_embeddings"]
    grid = positions[:, 1:].unflatten(1, (settings["image_size"] // patch, -1)).permute(0, 3, 1, 2)
    grid = F.interpolate(grid, resolution // patch, mode="bicubic")
    weights[key] = torch.cat([positions[:, :1], grid.flatten(2).mT], 1)

    def norm(own: Step, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *own.pair(name), settings["layer_norm_eps"])

    def stem(own: Step, x: Tensor) -> Tensor:
        patches = F.conv2d(x, *own.pair("patch_embeddings.projection"), patch).flatten(2).mT
        token = own.get("cls_token").expand(x.shape[0], -1, -1)
        return torch.cat([token, patches], 1) + own.get("position_embeddings")

    def layer(own: Step, x: Tensor) -> Tensor:
        y = norm(own, x, "norm1")
        inputs = [F.linear(y, *own.pair(f"attention.attention.{n}")) for n in ATTENTION]
        y = F.scaled_dot_product_attention(
            *(one.unflatten(2, (heads, -1)).transpose(1, 2) for one in inputs)
        )
        y = F.linear(y.transpose(1, 2).flatten(2), *own.pair("attention.output.dense"))
        x = x + y * own.get("layer_scale1.lambda1")
        y = F.gelu(F.linear(norm(own, x, "norm2"), *own.pair("mlp.fc1")))
        return x + F.linear(y, *own.pair("mlp.fc2")) * own.get("layer_scale2.lambda1")

    numbers = range(settings["num_hidden_layers"])
    layers: list[nn.Module] = [Step(layer, weights, f"encoder.layer.{n}.") for n in numbers]
    first = Step(stem, weights, "embeddings.")
    return first, layers, Step(lambda own, x: norm(own, x, "layernorm")[:, 0], weights, "")


def _resnet18(weights: Weights) -> Parts:
    """He et al., 2016."""

    def stem(own: Step, x: Tensor) -> Tensor:
        return F.max_pool2d(own.conv(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)

    def block(own: Step, x: Tensor) -> Tensor:
        shrinks = own.get("downsample.0.weight") is not None
        y = own.conv(own.conv(x, "conv1", "bn1", 1 + shrinks).relu_(), "conv2", "bn2")
        return y.add_(own.conv(x, "downsample.0", "downsample.1", 2) if shrinks else x).relu_()

    layers: list[nn.Module] = [
        nn.Sequential(*(Step(block, weights, f"layer{layer}.{n}.") for n in range(2)))
        for layer in range(1, 5)
    ]
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return Step(stem, _without(weights, "fc."), ""), layers, head


def _mobilenet(weights: Weights) -> Parts:
    """MobileNetV3-Large (Howard et al., 2019)."""

    def block(own: Step, x: Tensor, stride: int, activation: Callable[..., Tensor]) -> Tensor:
        if own.get("conv_pwl.weight") is None:  # The first block does not widen.
            return x + own.conv(activation(own.conv(x, "conv_dw", "bn1")), "conv_pw", "bn2")
        y = activation(own.conv(x, "conv_pw", "bn1"))
        y = activation(own.conv(y, "conv_dw", "bn2", stride))
        if own.get("se.conv_reduce.weight") is not None:
            squeezed = own.conv(y.mean((2, 3), keepdim=True), "se.conv_reduce").relu_()
            y = y * F.hardsigmoid(own.conv(squeezed, "se.conv_expand"))
        y = own.conv(y, "conv_pwl", "bn3")
        return y + x if stride == 1 and y.shape[1] == x.shape[1] else y

    def stage(number: int, blocks: int, stride: int) -> list[Step]:
        activation = partial(F.relu if number < 3 else F.hardswish, inplace=True)
        runs = [partial(block, stride=s, activation=activation) for s in [stride] + [1] * blocks]
        return [Step(runs[n], weights, f"blocks.{number}.{n}.") for n in range(blocks)]

    def wide(own: Step, x: Tensor, name: str = "conv", stride: int = 1) -> Tensor:
        return F.hardswish(own.conv(x, name, "bn1", stride), inplace=True)

    def head(own: Step, x: Tensor) -> Tensor:
        return F.hardswish(F.conv2d(x, own.get("weight"), own.get("bias"))).flatten(1)

    layers: list[nn.Module] = [
        nn.Sequential(*stage(0, 1, 1), *stage(1, 2, 2)),
        nn.Sequential(*stage(2, 3, 2)),
        nn.Sequential(*stage(3, 4, 2), *stage(4, 2, 1)),
        nn.Sequential(*stage(5, 3, 2), Step(wide, weights, "blocks.6.0.")),
    ]
    last = nn.Sequential(nn.AdaptiveAvgPool2d(1), Step(head, weights, "conv_head."))
    stem = partial(wide, name="conv_stem", stride=2)
    return Step(stem, _without(weights, "classifier."), ""), layers, last


def _without(weights: Weights, prefix: str) -> Weights:
    return {name: values for name, values in weights.items() if not name.startswith(prefix)}


TIMM = {"resnet18": _resnet18, "mobilenetv3_large_100": _mobilenet}
