"""Time an idle `dvc repro` in two finished labs, which take turns.

python -m benchmarks.speed.commands LAB OTHER_LAB
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROUNDS = 5
PROGRAMS = Path(sys.executable).parent


class Time(NamedTuple):
    wall: float
    cpu: float


def run(folder: Path, program: str, *words: str) -> Time:
    def now() -> Time:
        return Time(time.perf_counter(), os.times().children_user + os.times().children_system)

    before = now()
    subprocess.run([PROGRAMS / program, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return Time(*(end - start for start, end in zip(before, now(), strict=True)))


def timed(folders: list[Path], *command: str, rounds: int) -> list[Time]:
    """The command's median times in each folder. The folders take turns."""
    each = [[run(folder, *command) for folder in folders] for _ in range(rounds)]
    return [Time(*map(median, zip(*one, strict=True))) for one in zip(*each, strict=True)]


def rows() -> Iterator[str]:
    (usage,) = timed([Path()], "shotlab", "--help", rounds=ROUNDS)
    yield f"`shotlab --help` takes {usage.wall:.2f} s."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("labs", type=Path, nargs=2, metavar="LAB")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    given = parser.parse_args()
    if given.rounds < 1:
        parser.error("give one round or more")
    for lab in dict.fromkeys(given.labs):
        try:  # This also warms DVC's table of hashes.
            run(lab, "dvc", "status", "--quiet")
        except (OSError, subprocess.CalledProcessError):
            sys.exit(f"{lab} is no finished lab. Run `dvc repro` there first.")
    first, second = times = timed(given.labs, "dvc", "repro", rounds=given.rounds)
    for lab, one in zip(given.labs, times, strict=True):
        print(f"{lab}: {one.wall:.2f} s, and {one.cpu:.2f} s of CPU")
    print(
        f"The first takes {first.wall / second.wall:.2f} times as long, and "
        f"{first.cpu / second.cpu:.2f} times the CPU. These are medians of {given.rounds}, and DVC "
        f"parses YAML in {'C' if find_spec('_ruamel_yaml') else 'Python'}."
    )


if __name__ == "__main__":
    main()
