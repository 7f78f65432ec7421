"""The ready-made contents of params.yaml."""

import re
from contextlib import suppress
from itertools import product
from pathlib import Path

from shotlab.core.lab import PARAMS, Lab
from shotlab.core.params_file import read_yaml
from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError

FOLDER = Path("profiles")


def find_profile(name: str) -> Path:
    profiles = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    if not profiles:
        raise ShotlabError(f"There is no {FOLDER}/ here. Run this in the project's folder.")
    if name not in profiles:
        raise ShotlabError(f'There is no profile "{name}". Choose from {", ".join(profiles)}.')
    return profiles[name]


def install(text: str) -> None:
    """Make this the text of params.yaml. If that is a link, the file behind it stays as it is."""
    if PARAMS.is_symlink():
        PARAMS.unlink()
    write_text(PARAMS, text)


def has_edits() -> bool:
    """Whether overwriting params.yaml would lose anything, be it only a comment."""
    if not PARAMS.exists():
        return False
    now, seeds = PARAMS.read_bytes().splitlines(), None
    with suppress(ShotlabError, KeyError, TypeError):
        seeds = len(read_yaml(PARAMS)["seeds"])
    for path, count in product(FOLDER.glob("*.yaml"), dict.fromkeys([None, seeds])):
        with suppress(ShotlabError):
            if profile_text(path, count).encode().splitlines() == now:
                return False
    return True


def profile_text(source: Path, seeds: int | None = None) -> str:
    """With its first `seeds` seeds, if that is given."""
    text = source.read_text(encoding="utf-8")
    if seeds is None:
        return text
    if seeds > len(listed := Lab.read(source).seeds):
        raise ShotlabError(f"{source} has {len(listed)} seed(s). Add more to `seeds` there.")
    # The line, and any further lines of its list.
    return re.sub(r"(?m)^seeds:.*(\n[ -].*)*", f"seeds: {listed[:seeds]}", text, count=1)
