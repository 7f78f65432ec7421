"""The ready-made contents of params.yaml."""

from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.storage import write_text

PARAMS = Path("params.yaml")
FOLDER = Path("profiles")


def find_profile(name: str) -> Path:
    profiles = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    if not profiles:
        raise ShotlabError(f"There is no {FOLDER}/ here. Run this in the project's folder.")
    if name not in profiles:
        raise ShotlabError(f'There is no profile "{name}". Choose from {", ".join(profiles)}.')
    return profiles[name]


def has_edits() -> bool:
    """Whether overwriting params.yaml would lose anything, be it only a comment."""
    return PARAMS.exists() and all(
        path.read_bytes().splitlines() != PARAMS.read_bytes().splitlines()
        for path in FOLDER.glob("*.yaml")
    )


def write_profile(source: Path) -> None:
    write_text(PARAMS, source.read_text(encoding="utf-8"))
