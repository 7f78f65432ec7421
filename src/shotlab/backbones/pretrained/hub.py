"""Pretrained models from the Hugging Face Hub, or from a folder that holds one's files."""

import inspect
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from shotlab.backbones.pretrained.encoder import (
    CONFIG,
    PREPROCESSOR,
    WEIGHTS,
    Encoder,
    check_whole_patches,
)
from shotlab.errors import ShotlabError

USUAL_RESOLUTION = 224


def download(name: str) -> Path:
    """The model's folder in the Hub's cache. A model that is there is used without a request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))

    try:
        folder = fetch(CONFIG).parent
        for file in _needed(folder):
            fetch(file)
    except Exception as error:  # The Hub's client raises its own errors and its HTTP library's.
        raise ShotlabError(
            f"{name} is no file here, is not in the cache, and could not be downloaded "
            f"({type(error).__name__}).\nCheck the name; the model needs a {WEIGHTS}. With no "
            f"network, run `hf download {name} --local-dir FOLDER` on another machine, copy the "
            "folder here, and give it as --model FOLDER, or in place of the name."
        ) from None
    return folder


def pretrained(name: str, folder: Path, resolution: int | None) -> "HubEncoder":
    """Only settings and safetensors are read. No code that comes with a model is run."""
    try:
        files = {file: folder / file for file in _needed(folder)}
        kind = TransformersEncoder if PREPROCESSOR in files else TimmEncoder
        encoder = kind(name, files, resolution).eval().requires_grad_(False)
        if not torch.allclose(encoder(encoder.probe()), encoder(encoder.probe()), atol=1e-4):
            raise ValueError("its features change from one pass to the next")
    except ShotlabError:
        raise
    except Exception as error:  # Each of a thousand architectures fails in its own way.
        at = f" at a resolution of {resolution}" if resolution else ""
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise ShotlabError(
            f"{name} does not work as an image model{at} ({cause}).\nGive a "
            f"timm or Transformers image model, with its {CONFIG} and {WEIGHTS}."
        ) from None
    return encoder


class HubEncoder(Encoder):
    network: nn.Module
    patch: int
    mean: Tensor
    spread: Tensor

    def expect(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        for name, values in {"mean": mean, "spread": spread}.items():
            self.register_buffer(name, 255 * torch.tensor(values).view(-1, 1, 1))

    def normalised(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2) - self.mean) / self.spread

    def probe(self) -> Tensor:
        side = self.resolution
        return torch.linspace(0, 255, side * side * 3).view(1, side, side, 3)

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """What `forward` gives, and the last (images, channels, height, width) maps before it."""
        raise NotImplementedError


class TimmEncoder(HubEncoder):
    def __init__(self, name: str, files: Mapping[str, Path], resolution: int | None) -> None:
        import timm

        settings = _json(files[CONFIG])["pretrained_cfg"]
        super().__init__(name, resolution or settings["input_size"][-1], files)
        sized: dict[str, Any] = {}
        if resolution and settings.get("fixed_input_size"):
            sized["img_size"] = resolution
        source = f"local-dir:{files[CONFIG].parent}"
        self.network = timm.create_model(source, pretrained=True, num_classes=0, **sized)
        patch = getattr(getattr(self.network, "patch_embed", None), "patch_size", 1)
        self.patch = _side(patch)
        check_whole_patches(name, self.resolution, self.patch)
        self.expect(settings["mean"], settings["std"])

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self.normalised(images))

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        network: Any = self.network
        last = network.forward_features(self.normalised(images))
        channels_last = last.ndim == 4 and last.shape[1] != network.num_features
        return network.forward_head(last), _maps(last.movedim(-1, 1) if channels_last else last)


class TransformersEncoder(HubEncoder):
    def __init__(self, name: str, files: Mapping[str, Path], resolution: int | None) -> None:
        settings = _json(files[PREPROCESSOR])
        own = _side(settings.get("crop_size") or settings.get("size") or USUAL_RESOLUTION)
        super().__init__(name, resolution or own, files)
        network, missing = _from_pretrained(files[CONFIG].parent)
        # A checkpoint made for classification has no pooler, and a random one would take its place.
        self.pools = not missing
        if lost := [key for key in missing if "pooler" not in key]:
            raise ValueError(f"its weights lack {lost[0]}")
        network = self.network = getattr(network, "vision_model", network)
        self.patch = _side(getattr(network.config, "patch_size", 1))
        check_whole_patches(name, self.resolution, self.patch)
        takes = inspect.signature(network.forward).parameters
        self.options = {key: True for key in ["interpolate_pos_encoding"] if key in takes}
        if settings.get("do_normalize", True):
            self.expect(settings["image_mean"], settings["image_std"])
        else:
            self.expect([0.0], [1.0])

    def forward(self, images: Tensor) -> Tensor:
        return self._features(self._outputs(images))

    def features_and_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._outputs(images)
        return self._features(outputs), _maps(outputs.last_hidden_state)

    def _outputs(self, images: Tensor) -> Any:
        return self.network(pixel_values=self.normalised(images), **self.options)

    def _features(self, outputs: Any) -> Tensor:
        if self.pools and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        last = outputs.last_hidden_state
        return last[:, 0] if last.ndim == 3 else last.mean((2, 3))


def _maps(last: Tensor) -> Tensor:
    """Tokens become a square of patches, less the class and register tokens that come first."""
    if last.ndim == 4:
        return last
    side = math.isqrt(last.shape[1])
    return last[:, -side * side :].mT.unflatten(2, (side, side))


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


def _needed(folder: Path) -> list[str]:
    from_timm = "pretrained_cfg" in _json(folder / CONFIG)
    return [CONFIG, WEIGHTS] if from_timm else [CONFIG, PREPROCESSOR, WEIGHTS]


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _side(size: int | Sequence[int] | Mapping[str, int]) -> int:
    if isinstance(size, Mapping):
        return size.get("height") or size["shortest_edge"]
    return size if isinstance(size, int) else size[0]
