"""Image files, and folders of them that are named after their class."""

import logging
import os
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shotlab.errors import ShotlabError, unopenable

log = logging.getLogger(__name__)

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
        folders[:] = sorted(n for n in folders if _is_content(n) and not _leads_up(Path(folder, n)))
        yield from (Path(folder, name) for name in sorted(filter(_is_content, files)))


def two_labels(labelled: Iterable[tuple[Path, object]]) -> str | None:
    """Names the first file that has two labels, by whatever paths or links."""
    seen: dict[object, tuple[Path, object]] = {}
    for path, label in labelled:
        status = path.stat()  # Some network drives number no files.
        identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        other, earlier = seen.setdefault(identity, (path, label))
        if earlier != label:
            return (
                f'{other} and {path} are one file with two labels, "{earlier}" and "{label}".\n'
                "Remove one of the two, or the link that leads to it."
            )
    return None


def read_class_folders(
    files: Collection[Path], names: Collection[str], size: int
) -> dict[str, list[np.ndarray]]:
    """The images among `files` whose folder is one of `names`. Higher folders mean nothing."""
    classes = defaultdict(list)
    images = [p for p in files if p.parent.name in names and p.suffix.lower() in SUFFIXES]
    for path in images:
        classes[path.parent.name].append(read_image(path, size))
    # No error, since CIFAR-100 has a few images twice, which a disk may keep as one file.
    if fault := two_labels((path, path.parent.name) for path in images):
        log.warning("%s", fault)
    return classes


def read_image(path: Path, size: int) -> np.ndarray:
    """(size, size, RGB) bytes."""
    try:
        huge = warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning)
        with huge, Image.open(path) as image:
            return resized(np.asarray(ImageOps.exif_transpose(image).convert("RGB")), size)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise ShotlabError(f"{path} has too many pixels. Shrink it.") from None
    except OSError as error:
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


def _leads_up(folder: Path) -> bool:
    """Whether it links to a folder that it lies in, and so would bring in its own neighbours."""
    if not folder.is_symlink():
        return False
    target, parents = folder.resolve(), Path(os.path.abspath(folder)).parents
    if above := any(parent.resolve().is_relative_to(target) for parent in parents):
        log.warning("Left out %s, which links to a folder that it lies in.", folder)
    return above


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it may not read. An absent one is just empty."""
    if not isinstance(error, FileNotFoundError):
        raise unopenable(error)
