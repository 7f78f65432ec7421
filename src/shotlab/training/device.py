"""Where the work runs, and at what precision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.errors import ShotlabError
from shotlab.training.params import HardwareParams

M = TypeVar("M", bound=nn.Module)

BATCH = 200


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    bfloat16: bool = False

    @classmethod
    def pick(cls, params: HardwareParams) -> Self:
        has_gpu = torch.cuda.is_available()
        if params.device == "cuda" and not has_gpu:
            raise ShotlabError(
                "hardware.device is cuda, and torch finds no GPU.\n"
                "Set it to auto or cpu in params.yaml."
            )
        on_gpu = has_gpu and params.device != "cpu"
        if on_gpu:  # cuDNN's default, TF32, would round the search's finite difference away.
            torch.backends.cudnn.allow_tf32 = False
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if on_gpu
            else torch.cpu._is_avx512_bf16_supported()
        )
        bfloat16 = native if params.precision == "auto" else params.precision == "bfloat16"
        return cls("cuda" if on_gpu else "cpu", bfloat16)

    def autocast(self) -> torch.autocast:
        """For the forward passes of training. Scores are always computed in float32."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.bfloat16)

    def place(self, module: M) -> M:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed initialisation and dropout inside the block, and put the global state back after it."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """Apply a per-image function to any number of images, in bounded working memory."""
    return torch.cat([function(batch) for batch in inputs.split(BATCH)])
