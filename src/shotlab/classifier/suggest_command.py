"""`shotlab suggest`: a table of the images to label next, and a sheet that shows them."""

import logging
import math
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from shotlab.classifier.commands import loaded, unfitted
from shotlab.classifier.csv_files import as_cell, holds_only, write_csv
from shotlab.classifier.layered.choosing import first_images, next_images
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.outputs import check_output, is_classifier
from shotlab.core.progress import Progress
from shotlab.core.storage import atomic, exclusive
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import batches, check_bits, found_bits
from shotlab.inputs.crop import Crop, region
from shotlab.inputs.files import SHEET_SUFFIX, image_files
from shotlab.inputs.images import read_sized
from shotlab.models.pretrained.encoder import Encoder

log = logging.getLogger(__name__)

MOST_IMAGES, MOST_SUGGESTED = 50_000, 500
COLUMNS = ["path", "label", "group", "number"]
TILE, CAPTION, GAP = 224, 24, 6


class Pile(NamedTuple):
    """The readable images that are new, with their features in half precision."""

    paths: list[Path]
    features: Tensor
    doubt: Tensor
    unreadable: int


def suggest(folder: Path, count: int, model: str | None, output: Path, **options: Any) -> int:
    """Returns how many of the images could not be read."""
    paths = _images_in(folder, count)
    check_bits(bits := options["bits"])
    _check_table(output)
    check_output(sheet := output.with_suffix(SHEET_SUFFIX), "a file", Path.is_file)
    network = None
    if model and is_classifier(Path(model)):
        classifier = loaded(Path(model), method=None, **options)
        network = classifier._layered("suggest images")
        reader, bits = network.reader, bits or network.bits
    else:
        models = (classifier := unfitted(model=model, **options))._models()
        if not isinstance(encoder := models[0], Encoder):
            raise ShotlabError(f"{encoder.name} adapts to labels. Give a frozen model as --model.")
        encoders = [one for one in models if isinstance(one, Encoder)]
        reader = Reader(encoders, Crop.of(options["crop"]), fast=classifier.fast)
        bits = bits or found_bits(paths)
    with exclusive(output):
        pile = _read(paths, reader, network, bits, classifier._device())
        if not pile.paths:
            raise ShotlabError(f"{folder} has no readable image that is not labelled already.")
        if network:
            known, mix = network.memory.features, network.mix[:2]
            rows = next_images(pile.features, pile.doubt, known, mix, reader.sizes, count)
        else:
            rows = first_images(pile.features, reader.sizes, count)
        chosen = [pile.paths[row] for row in rows]
        _check_table(output)  # Someone may have filled it in meanwhile.
        with atomic(sheet) as scratch:
            contact_sheet(chosen, bits, reader.crop).save(scratch, "PNG")
        cells = ([_cell(path, output), "", "", n] for n, path in enumerate(chosen, 1))
        write_csv(output, [COLUMNS, *cells])
    print(f"Fill in the labels of {len(chosen)} images: {output}\nContact sheet: {sheet}")
    return pile.unreadable


def contact_sheet(paths: Sequence[Path], bits: int, crop: Crop | None) -> Image.Image:
    """Each image's crop in its own shape, under its number in the table."""
    across, width, height = math.ceil(len(paths) ** 0.5), TILE + GAP, TILE + CAPTION + GAP
    sheet = Image.new("RGB", (across * width, math.ceil(len(paths) / across) * height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(CAPTION - GAP)
    for number, path in enumerate(paths):
        square, size = read_sized(path, TILE, bits, crop)
        sides = np.diff(np.reshape(region(crop, size), (2, 2)), axis=0)[0]
        x, y = number % across * width + GAP // 2, number // across * height
        shape = np.ceil(TILE * sides / sides.max()).astype(int).tolist()
        sheet.paste(Image.fromarray(square).resize(shape), (x, y + CAPTION))
        pen.text((x, y), str(number + 1), "black", font)
    return sheet


def _images_in(folder: Path, count: int) -> list[Path]:
    if not 1 <= count <= MOST_SUGGESTED:
        raise ShotlabError(f"The count is {count}. Give 1 to {MOST_SUGGESTED}.")
    if not folder.is_dir() or not (paths := list(islice(image_files(folder), MOST_IMAGES + 1))):
        raise ShotlabError(f"{folder} is no folder of images. Check the path.")
    if len(paths) > MOST_IMAGES:
        raise ShotlabError(f"The limit is {MOST_IMAGES:,} images. Give a part of {folder}.")
    return paths


@torch.no_grad()
def _read(
    paths: list[Path], reader: Reader, network: LayeredNetwork | None, bits: int, device: str
) -> Pile:
    features = torch.empty(len(paths), sum(reader.sizes), dtype=torch.float16)
    doubt, new, done, unreadable = torch.ones(len(paths)), list[Any](), 0, 0
    (network or reader).to(device)
    with Progress("Reading", len(paths), unit="images") as progress:
        for batch in batches(paths, reader.resolution, bits, reader.crop):
            for fault in batch.faults:
                log.error("%s", fault)
            unreadable += len(batch.faults)
            if not batch.sources:
                continue
            found, patches = reader(batch.pixels.to(device))
            doubts = network.doubt(found, patches).cpu() if network else torch.ones(len(found))
            for path, own, unsure in zip(batch.sources, found.cpu(), doubts, strict=True):
                if not (network and network.memory.rows_of(own)):
                    features[len(new)], doubt[len(new)] = own, unsure
                    new.append(path)
            progress.update(done := done + len(batch.sources))
    return Pile(new, features[: len(new)], doubt[: len(new)], unreadable)


def _check_table(output: Path) -> None:
    def untouched(path: Path) -> bool:
        return holds_only(path, [COLUMNS], lambda row, _: not any(row[1:3] + row[4:]))

    check_output(output, "an unedited table of suggestions", untouched)


def _cell(path: Path, table: Path) -> str:
    """The way from the table's folder, written so that no spreadsheet takes it for a formula."""
    place, start = path.parent.resolve() / path.name, table.parent.resolve()
    way = Path(os.path.relpath(place, start) if place.anchor == start.anchor else place).as_posix()
    return way if as_cell(way) == way.lstrip() else f"./{way}"
