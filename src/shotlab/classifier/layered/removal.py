"""Which of a classifier's images a user means by a list of files, names or images."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.roster import Roster
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import batches
from shotlab.inputs.examples import LIMITS, limited
from shotlab.inputs.files import image_files, is_image
from shotlab.inputs.given import given_images
from shotlab.inputs.images import NAMED, Source
from shotlab.inputs.names import tidy
from shotlab.inputs.table import listed_files


@torch.no_grad()
def listed_rows(listed: Any, network: LayeredNetwork, bits: int, device: str) -> list[int]:
    """Rows of the network's images. An entry that is none of them is an error.

    An image is known by its content. One that is gone or has changed is known by its name.
    """
    entries, memory, reader = limited(_entries(listed), LIMITS), network.memory, network.reader
    if not entries:
        raise ShotlabError(f"{listed} lists no image to remove. Check the path.")
    by_content: dict[int, list[int]] = {}
    for batch in batches(entries, reader.resolution, bits, reader.crop):
        features = reader.to(device)(batch.pixels.to(device))[0].cpu() if batch.sources else []
        by_content |= dict(zip(map(id, batch.sources), map(memory.rows_of, features), strict=True))
    found = [by_content.get(id(one)) or _by_name(one, memory.roster) for one in entries]
    lacking = [
        str(one) if isinstance(one, Path) else f"entry {number}"
        for number, (one, rows) in enumerate(zip(entries, found, strict=True))
        if not rows
    ]
    if lacking:
        raise ShotlabError(
            f"The classifier has no image {', '.join(lacking[:NAMED])}, so nothing was removed.\n"
            "Give the files that it was fitted to, or their names in its report's images.csv."
        )
    return [row for rows in found for row in rows]


def _entries(listed: Any) -> Iterator[Source]:
    if isinstance(listed, str | PathLike):
        if (path := Path(listed)).is_dir():
            return image_files(path)
        if path.is_file() and not is_image(path):
            return listed_files(path)
    return given_images(listed)


def _by_name(entry: Source, roster: Roster) -> list[int]:
    """A file that exists must be at the image's own place. Else the two paths must end alike."""
    if not isinstance(entry, Path):
        return []
    places = [
        x if isinstance(x, Path) else Path(f"image {n}") for n, x in enumerate(roster.sources)
    ]
    if entry.exists():
        return [row for row, place in enumerate(places) if place.resolve() == entry.resolve()]
    ending = [tidy(part) for part in entry.parts if part != ".."]
    rows = [n for n, x in enumerate(places) if [*map(tidy, x.parts[-len(ending) :])] == ending]
    if len(rows) > 1:
        raise ShotlabError(
            f'"{entry}" could be {roster.names[rows[0]]} or {roster.names[rows[1]]}, so nothing '
            "was removed.\nGive more of its path."
        )
    return rows
