"""Image files, and folders of them that are named after their class."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shotlab.errors import ShotlabError, unopenable

SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"}


def files_under(root: Path) -> Iterator[Path]:
    """Every file at any depth, through links, less what archivers and file browsers leave."""
    for link in (root, *root.parents):
        if link.is_symlink() and not link.exists():
            raise ShotlabError(
                f"{link} links to {link.readlink()}, which is not there.\n"
                "Mount that disk, or mend the link."
            )
    seen: set[str] = set()
    for folder, folders, files in os.walk(root, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_content, folders))
        yield from (Path(folder, name) for name in sorted(filter(_is_content, files)))


def read_class_folders(
    files: Collection[Path], names: Collection[str], size: int
) -> dict[str, list[np.ndarray]]:
    """The images among `files` whose folder is one of `names`. Higher folders mean nothing."""
    classes = defaultdict(list)
    for path in files:
        if path.parent.name in names and path.suffix.lower() in SUFFIXES:
            classes[path.parent.name].append(read_image(path, size))
    return classes


def read_image(path: Path, size: int) -> np.ndarray:
    """(size, size, RGB) bytes."""
    try:
        with Image.open(path) as image:
            return resized(np.asarray(ImageOps.exif_transpose(image).convert("RGB")), size)
    except (OSError, Image.DecompressionBombError) as error:
        raise ShotlabError(
            f"{path} cannot be read as an image ({error}).\nReplace it with a whole copy."
        ) from None


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """Squash to a square. Nothing is cropped."""
    if image.shape[:2] == (size, size):
        return image
    return np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.LANCZOS))


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it may not read. An absent one is just empty."""
    if not isinstance(error, FileNotFoundError):
        raise unopenable(error)
