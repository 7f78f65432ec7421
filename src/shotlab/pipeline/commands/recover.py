"""Mending the two files that DVC rewrites in place, and that a kill can therefore tear."""

import json
from pathlib import Path

from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo

from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError
from shotlab.pipeline.dvc_file import DVC_FILE
from shotlab.pipeline.run.provenance import git

LOCK, IN_USE = Path("dvc.lock"), Path(".dvc/tmp/rwlock")


def recover() -> list[str]:
    """Returns what was mended.

    DVC notes a finished stage in its run cache before it writes dvc.lock. So from an older lock,
    or from none, `dvc repro` checks the outputs out again and trains nothing.
    """
    if not DVC_FILE.exists():
        raise ShotlabError(f"There is no {DVC_FILE} here. Run this in the project's folder.")
    notes = []
    if IN_USE.exists() and not _is_json(IN_USE):
        IN_USE.unlink()
        notes.append(f"{IN_USE}, DVC's list of the files in use, was torn and is removed.")
    if LOCK.exists() and not _is_whole():
        LOCK.unlink()
        if committed := git("show", f"HEAD:./{LOCK}"):
            write_text(LOCK, committed.decode())
        if not _is_whole():  # It was committed torn.
            LOCK.unlink()
        notes.append(
            f"{LOCK} was torn, and is {'back at the last commit' if LOCK.exists() else 'removed'}."
        )
    return notes


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return False
    return True


def _is_whole() -> bool:
    """Whether DVC can read the lock. One that ends within a line may yet be valid YAML."""
    try:
        with Repo() as repo:
            Lockfile(repo, str(LOCK.resolve())).load()
    except (DvcException, UnicodeDecodeError):
        return False
    return not LOCK.exists() or LOCK.read_bytes().endswith(b"\n")
