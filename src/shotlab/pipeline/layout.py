"""Where the pipeline's files are. dvc.yaml declares the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")
BSMALL = "bsmall"


def shared_root() -> Path:
    """The project's own folder, even when `dvc exp run` works in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def work_root() -> Path:
    """Checkpoints and caches. Deleting this loses time, and no result."""
    return shared_root() / ".work"


@dataclass(frozen=True)
class Layout:
    """One profile's files for one data set. A `name` with no `seed` is shared by all seeds.

    B-SMALL's are in a `branch` of their own, so that neither paper's stages depend on the other's.
    """

    profile: str
    dataset: str
    branch: str = ""

    def imported(self) -> Path:
        return Path("imported", f"{self.profile}-{self.dataset}")

    def split(self, split: str) -> Path:
        return self.artifacts("data") / f"{split}.safetensors"

    def artifacts(self, name: str, seed: int | None = None) -> Path:
        """In DVC's cache."""
        return self._under("artifacts", seed) / name

    def model(self, name: str, seed: int) -> Path:
        return self.artifacts(name, seed) / "model.safetensors"

    def winner(self, study: str) -> Path:
        return self.artifacts(study) / "winner.json"

    def record(self, name: str, seed: int | None = None) -> Path:
        """Small enough for git. Records and scores are all that the report reads."""
        return self._under("results", seed) / f"{name}.json"

    def scores(self, method: str, seed: int) -> Path:
        return self._under("results", seed) / "scores" / f"{method}.json"

    def _under(self, top: str, seed: int | None) -> Path:
        folder = Path(top, self.profile, self.branch, self.dataset)
        return folder if seed is None else folder / f"seed-{seed}"
