"""`python -m shotlab.launch SCRIPT ARGUMENTS…` runs a stage with less start-up than `python`.

A stage imports some thousands of modules. Collecting garbage among them, and tearing them down
at the end, would take longer than most of the demo's stages do.
"""

import gc
import os
import runpy
import sys
import threading
import time
from contextlib import nullcontext, suppress

import psutil

SHELLS = {"sh", "bash", "dash", "zsh", "fish"}


def main() -> None:
    gc.disable()  # `run_stage` turns it on again, once the script has done its imports.
    from shotlab.pipeline import tracker

    sys.argv = sys.argv[1:]
    with tracker.beside() if os.getenv("RANK", "0") == "0" else nullcontext():
        if os.environ.keys() & {"DVC_STAGE", "RANK"}:
            threading.Thread(target=_end_with, args=[_owner()], daemon=True).start()
        runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _owner() -> psutil.Process:
    """DVC or torchrun."""
    parents = psutil.Process().parents()
    return next((parent for parent in parents if parent.name() not in SHELLS), parents[-1])


def _end_with(owner: psutil.Process) -> None:
    """A stage that outlived a killed DVC would keep its checkpoint from the next attempt."""
    with suppress(psutil.NoSuchProcess):
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    main()
