"""Telling the images in a folder from what else lies there."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from shotlab.datasets.folders import files_under
from shotlab.inputs.images import UnreadableError, opened

REPORT_SUFFIX = ".report"
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"),
    *(".jp2", ".jxl"),  # Not read, so they get an error in place of silence.
}


def image_files(folder: str | PathLike[str]) -> Iterator[Path]:
    """The images at any depth, in a fixed order. Hidden files and notes are passed over."""
    for path in files_under(Path(folder)):
        if all(map(is_content, path.relative_to(folder).parts[:-1])) and is_image(path):
            yield path


def is_content(name: str) -> bool:
    """False for hidden names, for what archivers and file servers leave, and for our reports."""
    return not (name[0] == "." or name in ("__MACOSX", "@eaDir") or name.endswith(REPORT_SUFFIX))


def is_image(path: Path) -> bool:
    """By its name or its content. A damaged image is thus still one, and gets its error."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with opened(path):
            return True
    except UnreadableError:
        return False
