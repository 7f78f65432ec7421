"""Augmentation of a whole batch at once, each image with its own draw."""

import torch
from torch import Tensor
from torch.nn import functional as F

from shotlab.data.params import AugmentParams

LUMA = (0.299, 0.587, 0.114)


def augment(images: Tensor, params: AugmentParams, generator: torch.Generator) -> Tensor:
    """images: (images, height, width, RGB) bytes. Returns floats of that shape, from 0 to 255."""
    count, device = len(images), images.device
    offsets = torch.randint(2 * params.crop_padding + 1, (2, count), generator=generator)
    flips = (torch.rand(count, generator=generator) < 0.5) & params.flip
    factors = 1 + params.jitter * (2 * torch.rand(3, count, generator=generator) - 1)
    offsets, flips, factors = (x.to(device, non_blocking=True) for x in (offsets, flips, factors))
    return jitter(crop_and_flip(images, params.crop_padding, offsets, flips).float(), factors)


def crop_and_flip(images: Tensor, padding: int, offsets: Tensor, flips: Tensor) -> Tensor:
    """offsets: (2, images), each crop's top and left in the padded image. flips: (images,)."""
    count, height, width, _ = images.shape
    each, down, across = (torch.arange(n, device=images.device) for n in (count, height, width))
    rows = offsets[0, :, None] + down
    columns = offsets[1, :, None] + torch.where(flips[:, None], across.flip(0), across)
    padded = F.pad(images, [0, 0] + [padding] * 4)
    return padded[each[:, None, None], rows[:, :, None], columns[:, None, :]]


def jitter(images: Tensor, factors: Tensor) -> Tensor:
    """factors: (3, images), for brightness, contrast and saturation, applied in that order."""
    brightness, contrast, saturation = factors[:, :, None, None, None]
    luma = torch.tensor(LUMA).to(images, non_blocking=True)[:, None]
    images = (images * brightness).clamp_(0, 255)
    images = torch.lerp((images @ luma).mean((1, 2), keepdim=True), images, contrast).clamp_(0, 255)
    return torch.lerp(images @ luma, images, saturation).clamp_(0, 255)


def mirrored(images: Tensor) -> Tensor:
    """images: (..., height, width, RGB)."""
    return images.flip(-2)
