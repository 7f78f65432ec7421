"""Commands that should answer at once."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dvc.repo import Repo

from benchmarks.speed.setting import ROOT, seconds
from shotlab.core.storage import write_text

ROUNDS = 3
ONE_STAGE = "stages: {nothing: {cmd: 'true', deps: [.dvcignore]}}\n"


class Time(NamedTuple):
    wall: float
    cpu: float


def run(folder: Path, command: str) -> Time:
    def spent() -> float:
        return os.times().children_user + os.times().children_system

    before, words = spent(), command.split()
    wall = seconds(lambda: subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL))
    return Time(wall, spent() - before)


def timed(command: str, *folders: Path) -> list[Time]:
    """The medians in each folder. They take turns."""
    rounds = [[run(folder, command) for folder in folders] for _ in range(ROUNDS)]
    return [Time(*map(median, zip(*one, strict=True))) for one in zip(*rounds, strict=True)]


def start_project(folder: Path) -> None:
    (folder / ".dvc").mkdir(parents=True)
    for name in (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"):
        shutil.copy(ROOT / name, folder / name)
    run(folder, "git init --quiet")


def copy_demo(folder: Path) -> None:
    """With placeholders for the outputs. DVC remembers hashes, so their size does not count."""
    for name in ("src", "stages", "plugins", "imported"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "profiles" / "demo.yaml", folder / "params.yaml")
    run(folder, "shotlab stages")
    with chdir(folder), Repo() as repo:
        paths = [Path(one.fs_path) for one in (*repo.index.outs, *repo.index.deps)]
    for path in paths:
        if not path.exists():
            write_text(path if path.suffix else path / "placeholder", path.name)


def idle_repro() -> str:
    with TemporaryDirectory() as scratch:
        demo, least = Path(scratch, "demo"), Path(scratch, "least")
        start_project(demo)
        copy_demo(demo)
        start_project(least)
        write_text(least / "dvc.yaml", ONE_STAGE)
        for folder in (demo, least):
            run(folder, "dvc commit --force")
            run(folder, "dvc status --quiet")  # Fails if `dvc repro` would have work to do.
        ours, floor = timed("dvc repro", demo, least)
    return (
        f"An idle `dvc repro` of the demo takes {ours.wall:.1f} s, and {ours.cpu:.1f} s of CPU: "
        f"{ours.cpu / floor.cpu:.1f} times the {floor.cpu:.2f} s of a pipeline with one stage. "
        f"DVC parses YAML in {'C' if find_spec('_ruamel_yaml') else 'Python'}. The target is 5 s."
    )


def rows() -> Iterator[str]:
    (usage,) = timed("shotlab --help", ROOT)
    yield f"`shotlab --help` takes {usage.wall:.2f} s. The target is 0.5 s."
    yield idle_repro()
