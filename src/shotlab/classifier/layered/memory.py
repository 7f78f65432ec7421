"""All that fitting needs of the labelled images, so that more can be added without them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from shotlab.classifier.layered.patches import kept_counts, share, varied_first
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.roster import Roster
from shotlab.inputs.batches import squares
from shotlab.inputs.copies import thumbnails
from shotlab.inputs.examples import Examples


@dataclass(frozen=True)
class Memory:
    """features: (images, features). `patches` has each image's kept ones, in half precision."""

    roster: Roster
    features: Tensor
    patches: list[Tensor]

    @classmethod
    @torch.no_grad()
    def of(cls, examples: Examples, reader: Reader, bits: int, device: str) -> Self:
        count, area = len(examples.labels), reader.grid**2
        counts, few = kept_counts(examples.labels, np.full(count, area), area), share(count, area)
        features, small = torch.empty(count, sum(reader.sizes)), []
        kept: list[Tensor] = []
        for pixels in squares("Reading", examples.sources, reader.resolution, bits):
            found, patches = reader.to(device)(pixels.to(device))
            features[len(kept) : len(kept) + len(found)] = found.cpu()
            small.append(thumbnails(pixels))
            for own in patches.cpu():
                kept.append(varied_first(own, few)[: counts[len(kept)]].half())
        return cls(Roster.of(examples, torch.cat(small).numpy()), features, kept)

    def joined(self, more: Self, area: int) -> Self:
        """area: how many patches an image has."""
        roster, features = self.roster.joined(more.roster), [self.features, more.features]
        return type(self)(roster, torch.cat(features), self.patches + more.patches).trimmed(area)

    def trimmed(self, area: int) -> Self:
        """With only the patches that so many images keep."""
        counts = kept_counts(self.roster.labels, np.array(list(map(len, self.patches))), area)
        kept = [own[:count] for own, count in zip(self.patches, counts, strict=True)]
        return replace(self, patches=kept)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "labels": self.roster.labels,
            "groups": self.roster.groups,
            "thumbnails": self.roster.small,
            "features": self.features.numpy(),
            "patches": torch.cat(self.patches).numpy(),
            "patch_counts": np.array([len(own) for own in self.patches]),
        }

    @classmethod
    def restored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        names = header["images"]
        roster = Roster(
            np.array(header["classes"]),
            arrays["labels"],
            arrays["groups"],
            names,
            [Path(name) for name in names],
            arrays["thumbnails"],
        )
        patches = torch.from_numpy(arrays["patches"]).split(arrays["patch_counts"].tolist())
        return cls(roster, torch.from_numpy(arrays["features"]), list(patches))
