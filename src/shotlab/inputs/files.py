"""Walking folders, and telling the images in them from what else lies there."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.images import UnreadableError, opened
from shotlab.inputs.names import names_container, names_masks, words

log = logging.getLogger(__name__)

REPORT_SUFFIX, SHEET_SUFFIX = ".report", ".sheet.png"
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"),
    *(".jp2", ".jxl"),  # Not read, so they get an error in place of silence.
}


def image_files(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """The images at any depth, in a fixed order. Hidden files and notes are passed over."""
    return filter(is_image, files_under(Path(folder)))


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
        folders[:] = sorted(n for n in folders if is_content(n) and not _leads_up(Path(folder, n)))
        yield from (Path(folder, name) for name in sorted(filter(is_content, files)))


def is_content(name: str) -> bool:
    """False for hidden names, for what archivers and file servers leave, and for our reports."""
    ours = name.endswith((REPORT_SUFFIX, SHEET_SUFFIX))
    return not (name[0] == "." or name in ("__MACOSX", "@eaDir") or ours)


def is_image(path: Path) -> bool:
    """Whether its name or its content is an image's. A damaged one thus still gets its error."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with opened(path):
            return True
    except UnreadableError:
        return False


def without_masks(paths: list[Path]) -> list[Path]:
    """These images, less the masks that outline something in one of the others.

    A mask has flat colours where its photo has not. It has a word such as "mask" in its name or
    its folder's, or else its photo's name with another extension. So photos of face masks stay.
    """
    top = len(Path(os.path.commonpath([path.parent for path in paths] or [Path()])).parts)
    marked = {path for path in paths if any(map(names_masks, (*path.parts[top:-1], path.stem)))}
    anywhere, beside, namesakes = defaultdict(list), defaultdict(list), defaultdict(list)
    for path in (plain := [path for path in paths if path not in marked]):
        namesakes[path.parent, path.stem].append(path)
        if marked:
            anywhere[_subject(path)].append(path)
            beside[path.parent, _subject(path)].append(path)

    def is_mask(path: Path) -> bool:
        if path not in marked:
            photos = [other for other in namesakes[path.parent, path.stem] if other != path]
        elif (path.parent, _subject(path)) in beside:
            return _is_flat(path)
        else:  # A class of labels may well be flat, so that word alone is not enough.
            surely = {"mask", "masks", "gt", "truth"} & {*words("/".join(path.parts[top:]))}
            photos = anywhere[_subject(path)] or (plain if surely else [])
        return bool(photos) and _is_flat(path) and not all(map(_is_flat, photos[:3]))

    return [path for path in paths if not is_mask(path)]


def two_labels(labelled: Iterable[tuple[Path, object]]) -> str | None:
    """A message about the first file that has two labels, by whatever paths or links."""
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


def _subject(path: Path) -> tuple[str, ...]:
    """The words that img_07.jpg, 07_mask_2.png and mask_07.png have in common."""
    own = [word for word in words(path.stem) if not names_container(word)]
    before = tuple(takewhile(lambda word: not names_masks(word), own))
    return before or tuple(word for word in own if not names_masks(word))


def _is_flat(path: Path) -> bool:
    """Whether it has a few colours, or else is mostly pure black and white, as a JPEG's mask is."""
    with suppress(UnreadableError), opened(path) as image:
        sample = np.asarray(image.resize((48, 48), Image.Resampling.NEAREST))
        pixels = sample.reshape(48 * 48, -1)[:, :3]
        counts = np.sort(np.unique(pixels, axis=0, return_counts=True)[1])
        black, white = (pixels <= 2).all(1).mean(), (pixels >= 253).all(1).mean()
        return counts[-6:].sum() > 0.98 * len(pixels) or (black > 0.05 and black + white > 0.75)
    return False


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
