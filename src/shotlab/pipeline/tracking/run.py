"""MLflow runs that end with a true status, and that carry on after an interruption."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from shotlab.core.config import flattened
from shotlab.core.layout import shared_root
from shotlab.core.storage import write_text
from shotlab.pipeline.tracking.background import call


class Run:
    """`memo` is a file that keeps the run's key. If it exists, that run is continued."""

    def __init__(
        self,
        experiment: str,
        name: str,
        tags: Mapping[str, str],
        memo: Path | None = None,
        parent: str | None = None,
    ) -> None:
        self.experiment, self.tags, self.key = experiment, dict(tags), uuid.uuid4().hex
        if memo and memo.exists():
            self.key = memo.read_text()
        elif memo:
            write_text(memo, self.key)
        call(self.key, "open", experiment, name, dict(tags), parent)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        status = (
            "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        )
        call(self.key, "end", status, wait=True)

    @property
    def id(self) -> str | None:
        """None while MLflow takes nothing."""
        return call(self.key, "id", wait=True)

    def child(self, name: str, memo: Path | None = None, /, **tags: str) -> "Run":
        return Run(self.experiment, name, self.tags | tags, memo, self.key)

    def log_params(self, params: Mapping[str, Any]) -> None:
        call(self.key, "log_params", {name: str(v) for name, v in flattened(params).items()})

    def log_metrics(self, point: Mapping[str, float]) -> None:
        """Log at the point's `step`, if it has one."""
        call(self.key, "log_metrics", dict(point))

    def log_dataset(self, name: str, fingerprint: str) -> None:
        call(self.key, "log_dataset", name, fingerprint)
        self.tag("fingerprint", fingerprint)

    def tag(self, name: str, value: str) -> None:
        self.tags[name] = value
        call(self.key, "tag", name, value)

    def log_curves(
        self, curve: Sequence[Mapping[str, float]], names: Sequence[str], label: str
    ) -> None:
        call(self.key, "log_curves", curve, names, label)

    def log_folder(self, folder: Path) -> None:
        """Named from the lab's folder on, since the lab may move while this waits to be sent."""
        folder, root = folder.resolve(), shared_root()
        inside = folder.is_relative_to(root)
        call(self.key, "log_folder", str(folder.relative_to(root) if inside else folder))
