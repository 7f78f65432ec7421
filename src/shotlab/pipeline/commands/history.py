"""The parameters and scores of a commit or a DVC experiment."""

import io
import shutil
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from shotlab.core.hashing import file_digest
from shotlab.core.lab import Lab
from shotlab.core.params_file import read_yaml
from shotlab.errors import ShotlabError
from shotlab.pipeline.run.kept_scores import kept_scores
from shotlab.pipeline.run.provenance import git

TRACKED = ("params.yaml", "dvc.lock", "profiles", "results")


def commit_of(name: str) -> str | None:
    """What git takes the name for, or else the DVC experiment of that name."""
    if found := git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
        return found.decode().strip()
    listed = git("for-each-ref", "--format=%(objectname) %(refname)", "refs/exps").decode()
    commits = {line.split()[0] for line in listed.splitlines() if line.rpartition("/")[2] == name}
    if len(commits) > 1:
        hashes = ", ".join(sorted(commit[:8] for commit in commits))
        raise ShotlabError(f'Several experiments are named "{name}". Give one of {hashes}.')
    return commits.pop() if commits else None


def restore(commit: str, folder: Path) -> None:
    """Write that commit's parameters and results into an empty folder."""
    present = git("ls-tree", "--name-only", commit, *TRACKED).decode().split()
    if "params.yaml" not in present:
        raise ShotlabError(f"Commit {commit[:8]} has no params.yaml here. Give a later one.")
    archive = git("archive", "--format=zip", commit, *present)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    for _, _, output in _locked(folder):
        scores, kept = (folder / output["path"]).with_name("scores"), kept_scores(output["md5"])
        if kept.is_dir() and scores.resolve().is_relative_to(folder) and not scores.exists():
            shutil.copytree(kept, scores)


def stale_stages(lab: Lab, records: Collection[Path | None]) -> Iterator[str]:
    """The stages behind `records` that dvc.lock shows with other parameters or another record."""
    for name, stage, output in _locked(Path()):
        if (record := Path(output["path"])) in records:
            used = stage.get("params", {}).get("params.yaml", {})
            if any(lab.at(key) != value for key, value in used.items()) or (
                record.exists() and file_digest(record, "md5") != output["md5"]
            ):
                yield name


def _locked(folder: Path) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each output in dvc.lock, after its stage's name and entry."""
    if (lock := folder / "dvc.lock").exists():
        for name, stage in read_yaml(lock)["stages"].items():
            yield from ((name, stage, output) for output in stage.get("outs", []))
