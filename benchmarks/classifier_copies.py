"""How many distinct photos are taken for copies, and how many copies are found.

    python benchmarks/classifier_copies.py FOLDER…

Each is a folder of classes. No model is loaded, so pairs are suggested by thumbnails alone.
"""

import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps

from shotlab.inputs.copies import near_duplicates, thumbnails
from shotlab.inputs.examples import Examples
from shotlab.inputs.images import read, read_plain

SIDE, COPIES_A_KIND = 64, 10


def saved_again(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


KINDS = {
    "saved again": saved_again,
    "resized": lambda image: ImageOps.scale(image, 0.75),
    "relit": lambda image: ImageEnhance.Brightness(image).enhance(0.8),
    "flipped": ImageOps.flip,
    "turned by 90°": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "cropped by 8%": lambda image: image.crop((0, 0, 0.92 * image.width, 0.92 * image.height)),
    "tilted by 5°": lambda image: image.rotate(5, Image.Resampling.BICUBIC),
    "tilted by 15°": lambda image: image.rotate(15, Image.Resampling.BICUBIC),
}


def small(images: list) -> np.ndarray:
    return thumbnails(torch.tensor(np.stack([read(image, SIDE) for image in images]))).numpy()


def figures(folder: Path) -> dict[str, str]:
    examples = Examples.at(folder)
    labels, originals = examples.labels, small(examples.sources)
    sets = near_duplicates(None, originals, labels)
    found = {"joined": f"{(np.bincount(sets)[sets] > 1).sum()} of {len(sets)}"}
    rows = np.random.default_rng(0).permutation(len(labels))[: len(KINDS) * COPIES_A_KIND]
    kinds = np.repeat(list(KINDS), COPIES_A_KIND)
    photos = (Image.fromarray(read_plain(examples.sources[row])) for row in rows)
    copies = small([KINDS[kind](photo) for kind, photo in zip(kinds, photos, strict=True)])
    sets = near_duplicates(None, np.r_[originals, copies], np.r_[labels, labels[rows]])
    hits = sets[len(labels) :] == sets[rows]
    return found | {kind: str(hits[kinds == kind].sum()) for kind in KINDS}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, figures(Path(name)))
