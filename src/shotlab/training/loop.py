"""The training loop that every method uses."""

import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shotlab.core.hashing import derive_seed
from shotlab.core.progress import Progress
from shotlab.errors import DivergedError
from shotlab.training.checkpoints import Checkpoint, State
from shotlab.training.seeding import seeded
from shotlab.training.team import Team

log = logging.getLogger(__name__)

SCORE = "val_accuracy"
POINTS = 40

Point = dict[str, float]


class Job(Protocol):
    """What a method brings to the loop. All that changes is in `model` and `optimizers`."""

    @property
    def model(self) -> nn.Module: ...

    @property
    def optimizers(self) -> Sequence[Optimizer]: ...

    @property
    def steps(self) -> int: ...

    @property
    def validate_every(self) -> int: ...

    def step(self, step: int) -> dict[str, Tensor]:
        """Make update number `step`, counted from 0, and return its training metrics."""

    def validate(self) -> Point:
        """Metrics on validation classes, among them the session's `score`."""


@dataclass(frozen=True)
class Session:
    """One use of the loop: its name and seed, where it may keep a checkpoint, and who listens.

    The weights with the highest `score` are kept or, with `minimise`, those with the lowest.
    With `keep_last`, the last step's are.
    """

    title: str = "training"
    seed: int = 0
    folder: Path | None = None
    on_point: Callable[[Point], None] = field(default=lambda _: None)
    score: str = SCORE
    minimise: bool = False
    team: Team = field(default_factory=Team)
    keep_last: bool = False

    def prefers(self, point: Point, other: Point) -> bool:
        new, old = point[self.score], other[self.score]
        return self.keep_last or (new < old if self.minimise else new > old)


def train(job: Job, session: Session, checkpoint: Checkpoint | None = None) -> State:
    """Train, or carry on from the session's checkpoint, and leave the best weights in the model.

    The untrained model is validated as step 0 for the curve's sake, but is never the one kept,
    unless the job has no steps.
    """
    checkpoint = checkpoint or Checkpoint(session.folder, job.model, job.optimizers, session.team)
    state = checkpoint.restore()
    if state.step:
        log.info("%s: resuming from step %d", session.title, state.step)
    else:
        state.curve = [{"step": 0, **_validate(job, session)}]
        if job.steps:
            checkpoint.save(state)
    for point in state.curve:
        session.on_point(point)

    saved, note = time.monotonic(), ""
    with Progress(session.title, job.steps, state.step, shown=session.team.writes) as progress:
        while state.step < job.steps:
            with seeded(derive_seed(session.seed, "noise", state.step)):
                metrics = job.step(state.step)
            state.step += 1
            state.window.append({name: value.detach() for name, value in metrics.items()})

            validating = state.step % job.validate_every == 0 or state.step == job.steps
            plotting = validating or state.step % math.ceil(job.steps / POINTS) == 0
            saving = validating or time.monotonic() - saved > checkpoint.seconds_between
            if plotting or saving:
                _check_finite(job, session, state)
            if plotting:
                point = _add_point(job, session, state, validating)
                note = f"loss {point['train_loss']:.3f}"
                session.on_point(point)
            if saving:
                state.seconds += time.monotonic() - saved
                checkpoint.save(state)
                saved = time.monotonic()
            progress.update(state.step, note)

    if job.steps:
        job.model.load_state_dict(state.best_weights)
    else:
        state.best = state.curve[0]
    job.model.eval()
    score, step = state.best[session.score], state.best["step"]
    log.info("%s: %s %.4g at step %d", session.title, session.score, score, step)
    return state


def _validate(job: Job, session: Session) -> Point:
    """The first process decides, so that unlike machines cannot keep different checkpoints."""
    point = {} if session.team.rank else job.validate()
    return json.loads(session.team.broadcast(json.dumps(point).encode()))


def _add_point(job: Job, session: Session, state: State, validating: bool) -> Point:
    """Put the mean training metrics since the last point on the curve."""
    point: Point = {"step": state.step}
    for name in state.window[0]:
        point[name] = torch.stack([metrics[name].cpu() for metrics in state.window]).mean().item()
    state.window = []
    if validating:
        point |= _validate(job, session)
        if not state.best or session.prefers(point, state.best):
            state.best = point
            state.best_weights = {k: v.clone() for k, v in job.model.state_dict().items()}
    state.curve.append(point)
    return point


def _check_finite(job: Job, session: Session, state: State) -> None:
    """Run before every checkpoint, so that none holds a diverged model."""
    values = [value for metrics in state.window for value in metrics.values()]
    values += job.model.state_dict().values()
    if not all(value.isfinite().all() for value in values):
        kept = f" The last good checkpoint stays in {session.folder}." if session.folder else ""
        raise DivergedError(
            f"{session.title}: the loss or a weight is not finite by step {state.step}.{kept}\n"
            "Lower this stage's learning rate in params.yaml."
        )
