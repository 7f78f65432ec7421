"""Mending the two files that DVC rewrites in place, and that a kill can therefore tear."""

import json
from pathlib import Path

from dvc.dvcfile import Lockfile
from dvc.exceptions import DvcException
from dvc.repo import Repo

from shotlab.core.storage import atomic
from shotlab.errors import ShotlabError
from shotlab.pipeline.dvc_file import DVC_FILE
from shotlab.pipeline.run.lock import COPY, LOCK, committed_lock, is_cut_short

IN_USE = Path(".dvc/tmp/rwlock")


def recover() -> list[str]:
    """Returns what was mended.

    The copy of the lock lacks at most the last stage that ran, whose checkpoint is still there.
    """
    if not DVC_FILE.exists():
        raise ShotlabError(f"There is no {DVC_FILE} here. Run this in the project's folder.")
    notes = []
    if IN_USE.exists() and not _is_json(IN_USE):
        IN_USE.unlink()
        notes.append(f"{IN_USE}, DVC's list of the files in use, was torn and is removed.")
    if is_cut_short() or not _is_readable():
        LOCK.unlink()
        if whole := COPY.read_bytes() if COPY.exists() else committed_lock():
            with atomic(LOCK) as scratch:
                scratch.write_bytes(whole)
            _bring_back_outputs()
        notes.append(f"{LOCK} was torn, and is back as it was before the last stage.")
    return notes


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except ValueError:
        return False
    return True


def _is_readable() -> bool:
    try:
        with Repo() as repo:
            Lockfile(repo, str(LOCK.resolve())).load()
    except (DvcException, UnicodeDecodeError):
        return False
    return True


def _bring_back_outputs() -> None:
    """DVC removes the outputs of a stage that the torn lock has lost, before it starts that."""
    with Repo() as repo:
        outputs = (out for out in repo.index.outs if out.use_cache and out.hash_info)
        if missing := [out.fs_path for out in outputs if not out.exists]:
            repo.checkout(missing, allow_missing=True)
