"""The state of a training run, saved so that it can carry on after an interruption."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.storage import atomic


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
    """Kept in `folder`, which must belong to one set of parameters, code and inputs."""

    seconds_between = 30.0

    def __init__(
        self, folder: Path | None, model: nn.Module, optimizers: Sequence[Optimizer]
    ) -> None:
        self.path = folder / "checkpoint.pt" if folder else None
        self.parts: list[nn.Module | Optimizer] = [model, *optimizers]

    def save(self, state: State) -> None:
        if self.path:
            content = {"state": vars(state), "parts": [part.state_dict() for part in self.parts]}
            with atomic(self.path) as scratch, scratch.open("wb") as file:
                torch.save(content, file)

    def restore(self) -> State:
        """Load the model and the optimizers in place. With no checkpoint, start at step 0."""
        if not (self.path and self.path.exists()):
            return State()
        content = torch.load(self.path, weights_only=True)
        for part, saved in zip(self.parts, content["parts"], strict=True):
            part.load_state_dict(saved)
        return State(**content["state"])
