"""Made-up stem features, whose tasks come from two families that need different α.

Each channel of a map has a level, and a chequered texture of some strength. In one family a class
is its levels, and the strengths are random. In the other it is the reverse. One more channel
tells the families apart, as the look of their images would.
"""

import copy
from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from shotlab.core.hashing import derive_seed
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape, ValidationParams
from shotlab.methods.metadapt.search.features import StemFeatures, Tasks
from shotlab.models.network import PretrainedNetwork
from shotlab.training.device import Hardware
from shotlab.training.validation import Validation

CHANNELS, SIDE, PER_CLASS = 16, 4, 40
MISLEADING, JITTER = 1.5, 0.3


def planted(classes: int, seed: int) -> Tensor:
    """(images, CHANNELS, SIDE, SIDE), class after class. Odd classes are the second family."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape: int) -> Tensor:
        return torch.randn(*shape, generator=generator)

    family = (torch.arange(classes) % 2).repeat_interleave(PER_CLASS)[:, None].bool()
    cue = normal(classes, CHANNELS).repeat_interleave(PER_CLASS, 0)
    other = MISLEADING * normal(*cue.shape)
    level, strength = torch.where(family, other, cue), 3 + torch.where(family, cue, other)
    level[:, 0], strength[:, 0] = 2 * family[:, 0] - 1, 0
    chequer = 2 * ((torch.arange(SIDE) + torch.arange(SIDE)[:, None]) % 2) - 1
    maps = level[..., None, None] + strength[..., None, None] * chequer
    return (maps + JITTER * normal(*maps.shape)).contiguous(memory_format=torch.channels_last)


def family_of(support: Tensor) -> Tensor:
    """(episodes, images, CHANNELS, SIDE, SIDE) to each episode's 0 or 1."""
    return (support[:, :, 0].mean((1, 2, 3)) > 0).long()


def within_families(
    classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int, count: int
) -> Episodes:
    families = np.random.default_rng(derive_seed(seed, "families")).integers(2, size=count)
    each = [sample_episodes(classes[one::2], shape, seed, [n]) for n, one in enumerate(families)]
    names = [field.name for field in fields(Episodes)][1:]
    return Episodes(shape.way, *(np.vstack([getattr(one, name) for one in each]) for name in names))


def _rows(classes: int) -> ImageSet:
    """Images without pixels, for their rows."""
    counts = dict.fromkeys(map(str, range(classes)), PER_CLASS)
    return ImageSet(np.zeros((classes * PER_CLASS, 1, 1, 3), np.uint8), counts)


class FamilyValidation(Validation):
    def draw(self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int) -> Episodes:
        return within_families(classes, shape, seed, self.params.episodes)


class FamilyFeatures(StemFeatures):
    """`pretrained` gives only the shapes and the head."""

    def __init__(
        self,
        pretrained: PretrainedNetwork,
        validation: ValidationParams,
        hardware: Hardware,
        seed: int,
    ) -> None:
        self.hardware, self.pretrained = hardware, hardware.place(pretrained).eval()
        whole = validation.changed({"images_per_class": PER_CLASS})
        self.validation, self.classes = (
            FamilyValidation(_rows(40), whole, hardware),
            _rows(200).rows,
        )
        train, self.val, fresh = (
            hardware.tensor(planted(classes, derive_seed(seed, split)))
            for split, classes in (("train", 200), ("val", 40), ("test", 40))
        )
        self.train, self.fresh = (maps.movedim(1, -1)[None] for maps in (train, fresh))

    def fresh_tasks(self, shape: EpisodeShape, count: int, seed: int) -> Tasks:
        """From classes that nothing was trained or chosen on."""
        other = copy.copy(self)
        other.train = self.fresh
        return other.tasks(_rows(40).rows, shape, count, seed)

    def draw(
        self, classes: Sequence[np.ndarray], shape: EpisodeShape, seed: int, count: int
    ) -> Episodes:
        return within_families(classes, shape, seed, count)
