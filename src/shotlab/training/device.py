"""Where the work runs, and at what precision."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.data.arrays import allocate
from shotlab.errors import ShotlabError
from shotlab.training.params import HardwareParams
from shotlab.training.team import Team

M = TypeVar("M", bound=nn.Module)

BATCH = 200
SHARE_OF_GPU = 0.5


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    bfloat16: bool = False
    compile: bool = False
    team: Team = field(default_factory=Team)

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
            _set_precision("ieee", "ieee")
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if on_gpu
            else torch.cpu._is_avx512_bf16_supported()
        )
        bfloat16 = native if params.precision == "auto" else params.precision == "bfloat16"
        return cls("cuda" if on_gpu else "cpu", bfloat16, params.compile, Team.current())

    def described(self) -> dict[str, Any]:
        """All about this machine that can change a result's last digits."""
        return {
            "device": torch.cuda.get_device_name() if self.device == "cuda" else "cpu",
            "precision": "bfloat16" if self.bfloat16 else "float32",
            "threads": torch.get_num_threads(),
            "torch": str(torch.__version__),
            "processes": self.team.size,
            "compiled": self.compile,
        }

    def autocast(self) -> torch.autocast:
        """For the forward passes of training. Scores are always computed in float32."""
        kind = "cuda" if self.device == "cuda" else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=self.bfloat16)

    @contextmanager
    def tf32(self) -> Iterator[None]:
        """For float32 passes of training that can spare digits, unless float32 was asked for."""
        cudnn: Any = torch.backends.cudnn
        before = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
        during = "tf32" if self.bfloat16 else "ieee"
        _set_precision(during, during)
        try:
            yield
        finally:
            _set_precision(*before)

    def place(self, module: M) -> M:
        """With channels last, but for a plug-in's weights: its code may `view` their outputs."""
        parts = module.to(self.device).modules()
        theirs = {w for part in parts if hasattr(part, "is_plugin") for w in part.parameters()}
        for weight in module.parameters():
            if weight.ndim == 4 and weight not in theirs:
                weight.data = weight.data.to(memory_format=torch.channels_last)
        return module

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        """On the device, without waiting for it."""
        return torch.as_tensor(array).to(self.device, non_blocking=True)

    def store(self, array: np.ndarray) -> Tensor:
        """Rows to `take` from: on the GPU if they fit, or else where they are, be that a file."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            stored = torch.from_numpy(array)
        return stored.to(self.device) if _fits(self.device, array.nbytes) else stored

    def take(self, stored: Tensor, rows: np.ndarray) -> Tensor:
        return self.tensor(stored[torch.as_tensor(rows).to(stored.device, non_blocking=True)])

    @torch.no_grad()
    def in_batches(self, function: Callable[[Tensor], Tensor], stored: Tensor) -> Tensor:
        """Apply a per-image function to any number of images, and store the results likewise."""
        results = None
        for start in range(0, len(stored), BATCH):
            batch = function(self.tensor(stored[start : start + BATCH]))
            if results is None:
                results = self._room(len(stored), batch)
            results[start : start + BATCH] = batch
        assert results is not None
        return results

    def _room(self, count: int, batch: Tensor) -> Tensor:
        """For `count` rows like those of `batch`, with channels last if it has them so."""
        channels_last = batch.ndim == 4 and batch.stride(1) == 1
        shape = (count, *(batch.movedim(1, -1) if channels_last else batch).shape[1:])
        if not batch.is_cpu and _fits(self.device, count * batch[0].nbytes):
            room = batch.new_empty(shape)
        else:
            room = torch.from_numpy(allocate(shape, batch[:0].cpu().numpy().dtype))
        return room.movedim(-1, 1) if channels_last else room


def average_to(maps: Tensor, side: int) -> Tensor:
    """Adaptive average pooling of (images, channels, height, width) to a square, on any device.

    On Apple's GPU, torch's own takes only sizes that divide evenly.
    """
    if maps.shape[2] % side == maps.shape[3] % side == 0:
        return F.adaptive_avg_pool2d(maps, side)
    for axis in (2, 3):
        size = maps.shape[axis]
        ends = [(cell * size // side, math.ceil((cell + 1) * size / side)) for cell in range(side)]
        maps = torch.stack([maps.narrow(axis, a, b - a).mean(axis) for a, b in ends], axis)
    return maps


def _set_precision(convolutions: str, recurrent: str) -> None:
    """Set cuDNN's precision in torch's older way and then in its newer.

    Parts of torch still read the older flag, which raises if the two disagree.
    """
    cudnn: Any = torch.backends.cudnn
    cudnn.allow_tf32 = convolutions == "tf32"
    cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = convolutions, recurrent


def _fits(device: str, size: int) -> bool:
    return device != "cuda" or size <= SHARE_OF_GPU * torch.cuda.mem_get_info()[0]
