"""All that fitting needs of the labelled images, so that more can be added without them."""

import logging
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from shotlab.classifier.layered.patches import kept_counts, share, varied_first
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.roster import NO_THUMBNAILS, Roster, names_of, saved_roster
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import SIDE, joined, thumbnails
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import Source

log = logging.getLogger(__name__)

# No feature of one image differs by more than this between two runs, or between two machines.
ROUNDING = 1e-4
# A close copy is within this share of the squared distance that is usual between neighbours.
# On photos of leaves, JPEG copies lay within 0.02 of it, and other photos beyond 0.4.
CLOSE = 0.1
BY_FEATURES = (
    f"{NO_THUMBNAILS}, so copies of the fitted images are sought by their features. That misses "
    "those that were cropped, relit or much compressed."
)


@dataclass(frozen=True)
class Memory:
    """features: (images, features). `patches` has each image's kept ones, in half precision.

    `copies` numbers the sets of near-duplicates that were found among the first images.
    """

    roster: Roster
    features: Tensor
    patches: list[Tensor]
    copies: np.ndarray | None = None

    @classmethod
    @torch.no_grad()
    def of(cls, examples: Examples, reader: Reader, bits: int, device: str) -> Self:
        count, area = len(examples.labels), reader.grid**2
        counts, few = kept_counts(examples.labels, np.full(count, area), area), share(count, area)
        features, small = torch.empty(count, sum(reader.sizes)), []
        kept: list[Tensor] = []
        for pixels in squares("Reading", examples.sources, reader.resolution, bits, reader.crop):
            found, patches = reader.to(device)(pixels.to(device))
            features[len(kept) : len(kept) + len(found)] = found.cpu()
            small.append(thumbnails(pixels))
            for own in patches.cpu():
                kept.append(varied_first(own, few)[: counts[len(kept)]].half())
        return cls(Roster.of(examples, torch.cat(small).numpy()), features, kept)

    def joined(self, more: Self, area: int) -> Self:
        """With the images of `more` that it lacks, and with its labels for those that it has.

        area: how many patches an image has.
        """
        matches, label = list(map(self.rows_of, more.features)), more.roster.label
        roster, changed = self._relabelled(more.roster, matches)
        same = np.array(
            [
                next((row for row in rows if roster.label(row) == label(n)), -1)
                for n, rows in enumerate(matches)
            ]
        )
        if repeats := (~(new := same < 0)).sum() - changed:
            log.warning("Left out %d image(s) that the classifier has already.", repeats)
        features = torch.cat([self.features, more.features[torch.tensor(new)]])
        patches = [*self.patches, *compress(more.patches, new)]
        return type(self)(roster.joined(more.roster, same), features, patches, self.copies).trimmed(
            area
        )

    def without(self, rows: list[int]) -> Self:
        if (gone := np.isin(np.arange(len(self.features)), rows)).all():
            raise ShotlabError("That would remove every image. Fit a new classifier instead.")
        copies = np.unique(self._sets[~gone], return_inverse=True)[1]
        features, patches = self.features[torch.tensor(~gone)], list(compress(self.patches, ~gone))
        return type(self)(self.roster.only(~gone), features, patches, copies)

    def rows_of(self, features: Tensor) -> list[int]:
        """The rows of the image that has these features."""
        near = (self.features[:, :16] - features[:16]).abs().amax(1) < ROUNDING
        rows = near.nonzero().flatten().tolist()
        return [row for row in rows if torch.allclose(self.features[row], features, 0, ROUNDING)]

    def is_close(self, features: Tensor) -> np.ndarray:
        """(new images, images): which are one photo, at most saved again, by features alone."""
        return (self._apart(features) <= self._closest).numpy()

    def close_copies(self) -> np.ndarray:
        """A number for each image, shared by its close copies and its `copies`."""
        first = [self.is_close(part).argmax(1) for part in self.features.split(256)]
        return joined(np.concatenate(first), self._sets)

    @torch.no_grad()
    def copies_with(
        self, sources: Sequence[Source], reader: Reader, bits: int, device: str
    ) -> np.ndarray:
        """`copies`, for its own images and then for these, found by features alone.

        Features change when a photo is flipped or turned, so each is read in its eight poses.
        """
        nearest, own = [], len(self.features)
        for pixels in squares("Comparing", sources, reader.resolution, bits, reader.crop):
            poses = [x.rot90(n, (1, 2)) for x in (pixels, pixels.flip(2)) for n in range(4)]
            found = [reader.to(device)(pose.contiguous().to(device))[0].cpu() for pose in poses]
            apart, rows = torch.stack(list(map(self._apart, found))).amin(0).min(1)
            nearest += torch.where(apart <= self._closest, rows, -1).tolist()
        sets = np.where(np.array(nearest) < 0, own + np.arange(len(nearest)), self._sets[nearest])
        return np.r_[self._sets, sets]

    def trimmed(self, area: int) -> Self:
        """With only the patches that so many images keep."""
        counts = kept_counts(self.roster.labels, np.array(list(map(len, self.patches))), area)
        kept = [own[:count] for own, count in zip(self.patches, counts, strict=True)]
        return replace(self, patches=kept)

    def arrays(self) -> dict[str, np.ndarray]:
        """Its part of the classifier's file, which may be shipped: no names and no thumbnails."""
        return {
            "labels": self.roster.labels,
            "groups": self.roster.groups,
            "copies": self._sets,
            "features": self.features.numpy(),
            "patches": torch.cat(self.patches).numpy(),
            "patch_counts": np.array([len(own) for own in self.patches]),
        }

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """Only version 2 of the format holds the images' paths and thumbnails."""
        labels = arrays["labels"]
        paths = header.get("images") or [f"image {row}" for row in range(len(labels))]
        sources: list[Any] = [Path(path) for path in paths]
        small = arrays.get("thumbnails", np.full((len(labels), 3, SIDE, SIDE), np.nan, np.float32))
        roster = Roster(
            np.array(header["classes"]), labels, arrays["groups"], names_of(sources), sources, small
        )
        patches = torch.from_numpy(arrays["patches"]).split(arrays["patch_counts"].tolist())
        return cls(
            roster, torch.from_numpy(arrays["features"]), list(patches), arrays.get("copies")
        )

    def save_examples(self, path: Path) -> None:
        """Write what is kept out of the classifier's file: names, places and thumbnails."""
        self.roster.save(path, checksums=self.checksums())

    def with_examples(self, path: Path) -> Self:
        """With what `save_examples` wrote, for each image that has the same features."""
        if (saved := saved_roster(path)) is None:
            return self
        header, arrays = saved
        sources, small, folder = (
            self.roster.sources.copy(),
            self.roster.small.copy(),
            path.parent.resolve(),
        )
        for row, checksum in enumerate(self.checksums()):
            if len(alike := np.flatnonzero(arrays["checksums"] == checksum)):
                at = row if row in alike else alike[0]
                place, name = header["places"][at], header["names"][at]
                sources[row] = Path(os.path.normpath(folder / place) if place else name)
                small[row] = arrays["thumbnails"][at]
        roster = replace(self.roster, names=names_of(sources), sources=sources, small=small)
        return replace(self, roster=roster)

    def checksums(self) -> np.ndarray:
        return np.array([zlib.crc32(row) for row in self.features.numpy()])

    def _relabelled(self, more: Roster, matches: list[list[int]]) -> tuple[Roster, int]:
        """Its roster with the labels of `more`, and how many images of `more` changed one.

        matches: the rows here of each image of `more`. One that comes twice may keep either label.
        """
        pairs = [(row, n) for n, rows in enumerate(matches) for row in rows]
        confirmed = {row for row, n in pairs if self.roster.label(row) == more.label(n)}
        changed = {row: n for row, n in reversed(pairs) if row not in confirmed}
        for row, n in sorted(changed.items()):
            name, earlier = self.roster.names[row], self.roster.label(row)
            log.warning('Relabelled %s from "%s" to "%s".', name, earlier, more.label(n))
        return self.roster.relabelled(more, changed), len({*changed.values()})

    def _apart(self, features: Tensor) -> Tensor:
        """(new images, images) squared distances."""
        return (
            features.square().sum(1, keepdim=True) - 2 * features @ self.features.T + self._squares
        )

    @cached_property
    def _squares(self) -> Tensor:
        return self.features.norm(dim=1).square()

    @cached_property
    def _sets(self) -> np.ndarray:
        """`copies`, with a number of its own for each image that came later."""
        known = np.zeros(0, int) if self.copies is None else self.copies
        return np.r_[known, len(known) : len(self.features)]

    @cached_property
    def _closest(self) -> float:
        """From how far some images are from the nearest unrelated one of their class."""
        labels, groups = self.roster.labels, joined(self.roster.groups, self._sets)
        rows = np.arange(len(labels))[:: 1 + len(labels) // 200]
        unrelated = (labels[rows, None] == labels) & (groups[rows, None] != groups)
        nearest = np.where(unrelated, self._apart(self.features[rows]), np.inf).min(1)
        usual = np.quantile(nearest[unrelated.any(1)], 0.75) if unrelated.any() else 0
        return max(CLOSE * float(usual), 10 * ROUNDING)
