"""The parameters and scores of a commit or a DVC experiment."""

import io
import shutil
import zipfile
from pathlib import Path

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
    stages = read_yaml(lock)["stages"] if (lock := folder / "dvc.lock").exists() else {}
    for output in (output for stage in stages.values() for output in stage.get("outs", [])):
        scores = (folder / output["path"]).with_name("scores")
        for kept in kept_scores(output["md5"]).glob("*.json"):
            if scores.resolve().is_relative_to(folder) and not (scores / kept.name).exists():
                scores.mkdir(parents=True, exist_ok=True)
                shutil.copy(kept, scores)
