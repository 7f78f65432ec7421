"""DropBlock (Ghiasi et al., 2018), with a rate that ramps up from zero."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class DropBlock(nn.Module):
    """Zero squares of side `size`, at a rate that reaches `rate` after `ramp` training steps."""

    steps: Tensor

    def __init__(self, rate: float, size: int, ramp: int) -> None:
        super().__init__()
        self.rate, self.size, self.ramp = rate, size, ramp
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, x: Tensor) -> Tensor:
        """x: (images, channels, height, width)."""
        if not self.training or self.rate == 0:
            return x
        self.steps += 1
        height, width = x.shape[2:]
        size = min(self.size, height, width)
        rows, columns = height - size + 1, width - size + 1
        rate = self.rate * (self.steps / self.ramp).clamp(max=1)
        corner_rate = rate * height * width / (size**2 * rows * columns)
        corners = torch.rand(*x.shape[:2], rows, columns, device=x.device) < corner_rate
        keep = 1 - F.max_pool2d(F.pad(corners.float(), [size - 1] * 4), size, stride=1)
        return x * (keep / keep.mean().clamp(min=1e-6)).to(x.dtype)
