"""Commands that should answer at once."""

import subprocess
from collections.abc import Iterator
from functools import partial

from benchmarks.speed.setting import in_turns


def timed(*words: str) -> float:
    return in_turns(partial(subprocess.run, words, check=True, capture_output=True), rounds=3)[0]


def rows() -> Iterator[str]:
    yield f"`shotlab --help` takes {timed('shotlab', '--help'):.2f} s. The target is 0.5 s."
    if subprocess.run(["dvc", "status", "--quiet"], check=False, capture_output=True).returncode:
        yield "`dvc repro` has work to do here, so it was not timed. Run it first."
    else:
        yield f"An idle `dvc repro` takes {timed('dvc', 'repro'):.1f} s. The target is 5 s."
