"""A new project that runs with the installed package.

DVC hashes the code through two links. Its lock file thus names no path of this machine, and
stages still rerun when the installed code changes.
"""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

from shotlab.core.code import PACKAGE, REPOSITORY
from shotlab.core.storage import write_text
from shotlab.errors import ShotlabError
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.dvc_file import DVC_FILE, LINKS, renew
from shotlab.pipeline.run.provenance import git

COPIED = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".gitignore",
    "plugins/__init__.py",
    "plugins/examples.py",
)
# A wheel cannot carry this file: DVC refuses to hash a folder that holds one.
DVCIGNORE = "__pycache__\n*.partial\n"
OWN = "profiles/own.yaml"
KEEP_MODELS = (
    "Your models and runs are untouched. Since the code has changed, `dvc repro` would train them "
    "again.\nTo keep them as they are, run `dvc repro download && dvc commit --force` first."
)


def check_room_for_images(folder: Path, images: Path) -> None:
    """Before the images are read, which takes a while."""
    if taken := [name for name in ("params.yaml", OWN, "dvc.yaml") if (folder / name).exists()]:
        raise ShotlabError(f"{folder} already has {taken[0]}. Give a new or an empty folder.")
    if folder.resolve().is_relative_to(images.resolve()):
        raise ShotlabError(
            f"{folder} would count as a class of {images}. Give a folder outside it."
        )


def make_project(folder: Path, own_profile: str | None = None) -> list[str]:
    """In an existing project, renew the links and our stages, and add missing files.

    Returns what the user should know of that.
    """
    files = _files() | dict.fromkeys(["params.yaml", OWN] if own_profile else [], own_profile or "")
    if shutil.which("git") is None:
        raise ShotlabError("DVC needs git. Install it, and run this again.")
    taken = [name for name in [*files, DVC_FILE.name] if (folder / name).exists()]
    if taken and not (folder / LINKS).is_dir():
        raise ShotlabError(f"{folder} already has {taken[0]}. Give a new or an empty folder.")
    try:
        for name, target in {"src/shotlab": PACKAGE, "stages": REPOSITORY / "stages"}.items():
            link = folder / LINKS / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)
        for name in files.keys() - taken:
            write_text(folder / name, files[name])
    except OSError as error:
        raise ShotlabError(
            f"Cannot make a project in {folder}: {error.strerror}.\nGive a folder where you can "
            "write files and symbolic links. On Windows, those need Developer Mode."
        ) from None
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    notes = [
        f"Kept {name}. For this release's, move it away and run this again."
        for name in sorted(set(taken) - {"params.yaml", DVC_FILE.name})
        if (folder / name).read_bytes() != files[name].encode()
    ]
    with contextlib.chdir(folder):
        if said := renew(load_plan()):
            notes += [*said, KEEP_MODELS]
        if not git("rev-parse", "--verify", "HEAD"):
            _first_commit([*files, DVC_FILE.name, str(LINKS)])
    return notes


def _first_commit(paths: list[str]) -> None:
    """DVC's experiments and `shotlab compare` need one. It has only the files that we wrote."""
    known = git("config", "user.name") and git("config", "user.email")
    author = [] if known else ["-c", "user.name=shotlab", "-c", "user.email=shotlab@localhost"]
    git("add", "--", *paths)
    git(*author, "commit", "--message", "Start a lab", "--", *paths)


def _files() -> dict[str, str]:
    def text(name: str) -> str:
        return (REPOSITORY / name).read_text(encoding="utf-8")

    profiles = [f"profiles/{path.name}" for path in sorted(REPOSITORY.glob("profiles/*.yaml"))]
    files = {"params.yaml": text("profiles/demo.yaml"), ".dvcignore": DVCIGNORE}
    # Git tracks the links. The slashes keep DVC's experiments from committing what lies behind.
    files[f"{LINKS}/.gitignore"] = "/src/shotlab/\n/stages/\n"
    files |= {name: text(name) for name in [*profiles, *COPIED]}
    # Git carries every profile's scores, or a clone would have to compute them again.
    return files | {".gitignore": re.sub(r"/\w+/demo/\n", "", files[".gitignore"])}
