"""Refusals that come before the work."""

import os
from collections.abc import Callable
from pathlib import Path

from shotlab.classifier.estimator import Classifier
from shotlab.core.storage import kind_of
from shotlab.errors import ShotlabError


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


def check_as_fitted(classifier: Classifier, path: object, **given: object) -> None:
    """Options that cannot change once a classifier is fitted."""
    for name, value in given.items():
        if value not in (None, fitted := getattr(classifier, name)):
            raise ShotlabError(
                f"{path} was fitted with a {name} of {fitted}. Leave the option out, or fit again "
                "with it."
            )
