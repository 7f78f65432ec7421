"""Walking folders, and telling the images in them from what else lies there."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from shotlab.errors import ShotlabError, unopenable
from shotlab.inputs.images import UnreadableError, opened

log = logging.getLogger(__name__)

REPORT_SUFFIX = ".report"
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
    return not (name[0] == "." or name in ("__MACOSX", "@eaDir") or name.endswith(REPORT_SUFFIX))


def is_image(path: Path) -> bool:
    """Whether its name or its content is an image's. A damaged one thus still gets its error."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with opened(path):
            return True
    except UnreadableError:
        return False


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
