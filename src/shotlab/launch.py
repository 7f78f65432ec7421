"""`python -m shotlab.launch SCRIPT ARGUMENTS…` runs a stage with less start-up than `python`.

A stage imports some thousands of modules. Collecting garbage among them, and tearing them down
at the end, would take longer than most of the demo's stages do.
"""

import gc
import os
import runpy
import sys


def main() -> None:
    gc.disable()  # `run_stage` turns it on again, once the script has done its imports.
    from shotlab.pipeline import tracker

    sys.argv = sys.argv[1:]
    with tracker.beside():
        runpy.run_path(sys.argv[0], run_name="__main__")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
