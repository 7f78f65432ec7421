"""`python launch.py SCRIPT ARGUMENTS…` runs a script of stages/ with the package that it is in.

A copy that DVC makes for an experiment thus runs its own code. A stage imports some thousands of
modules, and is quicker if it neither collects garbage among them nor tears them down at the end.
"""

import gc
import os
import runpy
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SHELLS = {"sh", "bash", "dash", "zsh", "fish"}


def main() -> None:
    gc.disable()  # `run_stage` turns it on again, once the script has done its imports.
    sys.path[0] = str(Path(__file__).parents[1])
    os.environ["PYTHONPATH"] = sys.path[0]
    from shotlab.core.code import REPOSITORY
    from shotlab.pipeline.run.lock import keep_copy

    sys.argv = [str(REPOSITORY / "stages" / f"{Path(sys.argv[1]).stem}.py"), *sys.argv[2:]]
    if "DVC_STAGE" in os.environ and "RANK" not in os.environ:
        keep_copy()
    if os.environ.keys() & {"DVC_STAGE", "RANK"}:
        threading.Thread(target=_end_with, args=[_owner()], daemon=True).start()
    runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _owner() -> psutil.Process:
    """The DVC or torchrun process that started this one."""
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
