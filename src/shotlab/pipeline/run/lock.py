"""A copy of dvc.lock, which DVC rewrites in place after each stage, so that a kill can tear it."""

import re
import sys
from pathlib import Path

from shotlab.core.storage import atomic
from shotlab.pipeline.run.provenance import git

LOCK, COPY = Path("dvc.lock"), Path(".dvc/tmp/dvc.lock.whole")
STAGE = re.compile(rb"^  (\S+):$", re.MULTILINE)


def keep_copy() -> None:
    """Called as a stage starts. DVC may be running it only because a torn lock has lost it."""
    if is_cut_short():
        sys.exit(f"\n{LOCK} was torn by a kill. Run `shotlab recover`, then the same command.\n")
    if LOCK.exists():
        with atomic(COPY) as scratch:
            scratch.write_bytes(LOCK.read_bytes())
    else:  # The user has started anew.
        COPY.unlink(missing_ok=True)


def is_cut_short() -> bool:
    """Whether the lock is only the start of one. DVC reads that happily, if it is valid YAML."""
    if not LOCK.exists():
        return False
    if not (text := LOCK.read_bytes()).endswith(b"\n"):
        return True
    now, before = STAGE.findall(text), STAGE.findall(COPY.read_bytes() if COPY.exists() else b"")
    return len(now) < len(before) and now == before[: len(now)] and text != committed_lock()


def committed_lock() -> bytes:
    return git("show", f"HEAD:./{LOCK}")
