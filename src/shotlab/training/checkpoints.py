"""The state of a training run, saved so that it can carry on after an interruption."""

import io
import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.core.storage import atomic
from shotlab.training.team import Team

log = logging.getLogger(__name__)


@dataclass
class State:
    """`window` has the metrics of the steps since the last point of `curve`; `best` is a point."""

    step: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    window: list[dict[str, Tensor]] = field(default_factory=list)
    best: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    """The last two, in `folder`, which must belong to one set of parameters, code and inputs.

    A team's first process keeps them, and hands its state to the others.
    """

    seconds_between = 25.0

    def __init__(
        self, folder: Path | None, model: nn.Module, optimizers: Sequence[Optimizer], team: Team
    ) -> None:
        self.folder, self.team = None if team.rank else folder, team
        self.parts: list[nn.Module | Optimizer] = [model, *optimizers]

    def save(self, state: State) -> None:
        if self.folder:
            newest, previous = _both(self.folder)
            with atomic(newest) as scratch:
                self.write(state, scratch)
                if newest.exists():
                    newest.replace(previous)

    def restore(self) -> State:
        """Load the model and the optimizers in place. With no checkpoint, start at step 0."""
        found = next(filter(is_whole, _both(self.folder)), None) if self.folder else None
        return self.read(self.team.broadcast(found.read_bytes() if found else b""))

    def write(self, state: State, path: Path) -> None:
        content = {"state": vars(state), "parts": [part.state_dict() for part in self.parts]}
        with path.open("wb") as file:
            torch.save(content, file)

    def read(self, saved: bytes) -> State:
        if not saved:
            return State()
        content = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
        for part, values in zip(self.parts, content["parts"], strict=True):
            part.load_state_dict(values)
        return State(**content["state"])


def is_whole(path: Path) -> bool:
    """A damaged one is deleted. torch writes a checksum for each tensor, but reads none."""
    if not path.exists():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:
                return True
    except (zipfile.BadZipFile, ValueError, EOFError, RuntimeError, OSError):
        pass
    log.warning("%s is damaged, so training goes back to before it.", path)
    path.unlink()
    return False


def _both(folder: Path) -> tuple[Path, Path]:
    return folder / "checkpoint.pt", folder / "previous.pt"
