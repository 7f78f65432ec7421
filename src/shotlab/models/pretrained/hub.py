"""Pretrained models from the Hugging Face Hub, or from a folder that holds one's files."""

import inspect
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.errors import ShotlabError, plain_message
from shotlab.models.foreign import channels_first
from shotlab.models.pretrained.encoder import (
    CONFIG,
    NOTE,
    PREPROCESSOR,
    PROCESSOR,
    WEIGHTS,
    Encoder,
    check_whole_patches,
)
from shotlab.models.pretrained.hub_files import commit_of, needed
from shotlab.models.pretrained.hub_files import download as download
from shotlab.models.pretrained.pixels import Pixels, as_first_stored, measured, side_of


def pretrained(name: str, folder: Path, resolution: int | None) -> "HubEncoder":
    """Only settings and safetensors are read. No code that comes with a model is run."""
    try:
        files = {file: folder / file for file in needed(folder)}
        kind = TransformersEncoder if {PREPROCESSOR, PROCESSOR} & {*files} else TimmEncoder
        encoder = kind(name, files, resolution).eval().requires_grad_(False)
        if not torch.allclose(encoder(encoder.probe()), encoder(encoder.probe()), atol=1e-4):
            raise ValueError("its features change from one pass to the next")
    except ShotlabError:
        raise
    except Exception as error:  # Each of a thousand architectures fails in its own way.
        if message := plain_message(error):
            raise ShotlabError(message) from None
        at = f" at a resolution of {resolution}" if resolution else ""
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise ShotlabError(
            f"{name} does not work as an image model{at} ({cause}).\nGive a "
            f"timm or Transformers image model, with its {CONFIG} and {WEIGHTS}."
        ) from None
    return encoder


class HubEncoder(Encoder):
    """`revision` is the Hub's commit of its files, or None if they came from a user's folder.

    With `first_pooling`, the first token is taken for a class token, and maps with three equal
    sides as having channels first. A stored file whose head was fitted to that pooling keeps it.
    """

    network: nn.Module
    patch: int
    mean: Tensor
    spread: Tensor
    # Tokens that are no patches: registers before them, and a detector's after them.
    leading = trailing = 0
    # What the model says of its maps' layout.
    channels_last = False

    def __init__(
        self, name: str, resolution: int | None, files: Mapping[str, Path], pixels: Pixels
    ) -> None:
        super().__init__(name, resolution or pixels.side, files)
        folder = files[CONFIG].parent
        note = _note(folder)
        self.revision: str | None = (note or {}).get("revision") or commit_of(folder)
        self.first_pooling: bool = note is not None and note.get("first_pooling", True)
        self.pixels = pixels
        self.expect(pixels.mean, pixels.std)

    @property
    def pinned_name(self) -> str:
        """The name that means these very weights, whatever the Hub's branch holds later."""
        return f"{self.name.partition('@')[0]}@{self.revision}" if self.revision else self.name

    def packed(self) -> dict[str, np.ndarray]:
        run = {"pixels": self.pixels._asdict(), "first_pooling": self.first_pooling}
        note = json.dumps({"revision": self.revision} | run)
        return super().packed() | {f"encoder/{NOTE}": np.frombuffer(note.encode(), np.uint8)}

    def expect(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        for name, values in {"mean": mean, "spread": spread}.items():
            self.register_buffer(name, 255 * torch.tensor(values).view(-1, 1, 1))

    def normalised(self, images: Tensor) -> Tensor:
        ordered = images.flip(3) if self.pixels.bgr else images
        return (ordered.permute(0, 3, 1, 2) - self.mean) / self.spread

    def probe(self) -> Tensor:
        side = self.resolution
        return torch.linspace(0, 255, side * side * 3).view(1, side, side, 3)

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """What `forward` gives, and the last (images, channels, height, width) maps before it."""
        raise NotImplementedError

    def as_maps(self, hidden: Tensor) -> Tensor:
        """(images, tokens, channels) become a square of the patches alone. Maps keep their size."""
        if hidden.ndim == 4:
            return hidden if self.first_pooling else channels_first(hidden, self.channels_last)
        tokens = hidden[:, self.leading : hidden.shape[1] - self.trailing]
        side = math.isqrt(tokens.shape[1])  # One or two class tokens never make another row.
        return tokens[:, -side * side :].mT.unflatten(2, (side, side))


class TimmEncoder(HubEncoder):
    def __init__(self, name: str, files: Mapping[str, Path], resolution: int | None) -> None:
        import timm

        settings = _json(files[CONFIG])["pretrained_cfg"]
        pixels = Pixels(settings["input_size"][-1], settings["mean"], settings["std"])
        super().__init__(name, resolution, files, pixels)
        sized: dict[str, Any] = {}
        if resolution and settings.get("fixed_input_size"):
            sized["img_size"] = resolution
        source = f"local-dir:{files[CONFIG].parent}"
        self.network = timm.create_model(source, pretrained=True, num_classes=0, **sized)
        patch = getattr(getattr(self.network, "patch_embed", None), "patch_size", 1)
        self.patch = side_of(patch)
        self.leading = getattr(self.network, "num_prefix_tokens", 0)
        self.channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        check_whole_patches(name, self.resolution, self.patch)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self.normalised(images))

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        network: Any = self.network
        last = network.forward_features(self.normalised(images))
        moved = self.first_pooling and last.ndim == 4 and last.shape[1] != network.num_features
        maps = self.as_maps(last.movedim(-1, 1) if moved else last)
        return network.forward_head(last), maps


class TransformersEncoder(HubEncoder):
    def __init__(self, name: str, files: Mapping[str, Path], resolution: int | None) -> None:
        network, missing = _from_pretrained(folder := files[CONFIG].parent)
        super().__init__(name, resolution, files, _pixels(folder))
        # A checkpoint made for classification has no pooler, and a random one would take its place.
        self.pools = not any("pooler" in key for key in missing)
        used = "vision_model." if hasattr(network, "vision_model") else ""
        if lost := [key for key in missing if key.startswith(used) and "pooler" not in key]:
            raise ValueError(f"its weights lack {lost[0]}")
        network = self.network = getattr(network, "vision_model", network)
        self.patch = side_of(getattr(network.config, "patch_size", 1))
        self.leading = getattr(network.config, "num_register_tokens", 0)
        self.trailing = getattr(network.config, "num_detection_tokens", 0)
        check_whole_patches(name, self.resolution, self.patch)
        takes = inspect.signature(network.forward).parameters
        self.options = {key: True for key in ["interpolate_pos_encoding"] if key in takes}

    def forward(self, images: Tensor) -> Tensor:
        return self._features(self._outputs(images))

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._outputs(images)
        return self._features(outputs), self.as_maps(outputs.last_hidden_state)

    def _outputs(self, images: Tensor) -> Any:
        return self.network(pixel_values=self.normalised(images), **self.options)

    def _features(self, outputs: Any) -> Tensor:
        if self.pools and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        last = outputs.last_hidden_state
        if last.ndim == 3 and (self.first_pooling or self._has_class_token(last.shape[1])):
            return last[:, 0]
        return self.as_maps(last).mean((2, 3))

    def _has_class_token(self, tokens: int) -> bool:
        """Patches make a square, and one or two more tokens never do."""
        patches = tokens - self.leading - self.trailing
        return math.isqrt(patches) ** 2 != patches


def _pixels(folder: Path) -> Pixels:
    """A stored model keeps the pixels that it was stored with."""
    if (note := _note(folder)) is None:
        return measured(folder)
    if "pixels" in note:
        return Pixels(**note["pixels"])
    return as_first_stored(_json(folder / PREPROCESSOR), folder)


def _from_pretrained(folder: Path) -> tuple[Any, list[str]]:
    """The network without its classifier, and the weights that its file did not have."""
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, loading = AutoModel.from_pretrained(
        folder,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    return network, sorted(k for k in loading["missing_keys"] if "num_batches_tracked" not in k)


def _note(folder: Path) -> dict[str, Any] | None:
    """Only a folder that was unpacked from one of our files has one."""
    return _json(folder / NOTE) if (folder / NOTE).exists() else None


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
