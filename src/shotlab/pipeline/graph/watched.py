"""A user's files that dvc.yaml cannot name. `check_params` notes their state for DVC to watch.

As dependencies they would fail in an experiment's copy of the project, or once it has moved.
"""

import os
from pathlib import Path

from shotlab.core.hashing import content_digest, digest
from shotlab.core.layout import shared_root
from shotlab.core.step import ImportImages, Step
from shotlab.core.storage import write_text


def notes_folder(profile: str) -> Path:
    return Path("artifacts", profile, "watched")


def note_file(step: Step) -> Path:
    return notes_folder(step.lab.profile) / f"{step.stage}-{step.dataset}.txt"


def has_hidden_files(step: Step) -> bool:
    return bool(step.named_files or _hidden_images(step))


def _hidden_images(step: Step) -> Path | None:
    """A CSV, or a folder with a link to another folder: DVC looks behind neither."""
    if not isinstance(step, ImportImages):
        return None
    source = Path(step.lab.own_data[step.dataset].images)
    folders = (Path(top, name) for top, names, _ in os.walk(source) for name in names)
    return source if source.is_file() or any(map(Path.is_symlink, folders)) else None


def write_note(step: Step, needed: bool) -> None:
    """While a file is missing or not needed, its note stays, and so does what was made from it."""
    paths = [shared_root() / name for name in step.named_files] if needed else []
    if not (needed and all(map(Path.exists, paths))):
        note_file(step).touch()
    elif source := _hidden_images(step):
        from shotlab.pipeline.own_data.images import examples_at

        # They are too many to read at each run.
        files = [path.stat() for path in examples_at(source).sources if isinstance(path, Path)]
        write_text(note_file(step), digest([(file.st_size, file.st_mtime_ns) for file in files]))
    else:
        write_text(note_file(step), content_digest(paths) if paths else "")
