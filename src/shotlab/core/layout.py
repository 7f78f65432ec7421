"""Where the pipeline's files are."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

SPLITS = ("train", "val", "test")


def shared_root() -> Path:
    """The project's own folder, even when `dvc exp run` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def work_root() -> Path:
    """Checkpoints and caches. Deleting this loses time, and no result."""
    return shared_root() / ".work"


@dataclass(frozen=True)
class Layout:
    """One profile's files for one data set. A `name` with no `seed` is shared by all seeds.

    A `branch` keeps a method's files apart, so that adding it reruns nothing else.
    """

    profile: str
    dataset: str
    branch: str = ""
    root: Path = Path()

    def split(self, split: str) -> Path:
        """Every branch reads the same images."""
        return replace(self, branch="").artifacts("data") / f"{split}.safetensors"

    def artifacts(self, name: str, seed: int | None = None) -> Path:
        """In DVC's cache."""
        return self._under("artifacts", seed) / name

    def model(self, name: str, seed: int | None) -> Path:
        return self.artifacts(name, seed) / "model.safetensors"

    def record(self, name: str, seed: int | None = None) -> Path:
        """Small enough for git. Records and scores are all that the report reads."""
        return self._under("results", seed) / f"{name}.json"

    def scores(self, method: str, seed: int | None) -> Path:
        return self._under("results", seed) / "scores" / f"{method}.json"

    def _under(self, top: str, seed: int | None) -> Path:
        folder = Path(self.root, top, self.profile, self.branch, self.dataset)
        return folder if seed is None else folder / f"seed-{seed}"
