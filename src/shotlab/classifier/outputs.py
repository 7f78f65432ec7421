"""What a command may write over."""

import os
from collections.abc import Callable
from pathlib import Path

from shotlab.core.storage import kind_of
from shotlab.errors import ShotlabError


def same_file(path: Path, other: Path) -> bool:
    return path.resolve() == other.resolve()


def is_classifier(path: Path) -> bool:
    return kind_of(path) == "classifier"


def check_output(path: Path, what: str, replaceable: Callable[[Path], bool]) -> None:
    """Only an earlier output of the same kind is replaced. A pipe or a device is never opened."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or replaceable(path))):
        raise ShotlabError(f"{path} exists, and is not {what}. Give another --output.")
    check_writable(path, "--output")


def check_writable(path: Path, option: str) -> None:
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ShotlabError(f"Nothing can be written in {folder}. Give another {option}.")
