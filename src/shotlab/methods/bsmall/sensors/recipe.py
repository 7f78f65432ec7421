"""The stage that meta-trains on sinusoids with one process for each node, under each scheme."""

import shutil
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from shotlab.core.config import Changes
from shotlab.core.recipe import Training
from shotlab.core.storage import atomic
from shotlab.methods.bsmall.core.params import MetaParams
from shotlab.methods.bsmall.sensors.network import run_network
from shotlab.methods.bsmall.sensors.params import SensorRun, neighbours_in
from shotlab.methods.bsmall.sinusoid_recipes import OfSinusoids
from shotlab.methods.bsmall.sinusoids import Sinusoids
from shotlab.methods.bsmall.steps import lost_layers
from shotlab.training.checkpoints import State
from shotlab.training.device import Hardware
from shotlab.training.loop import Session


class SensorRecipe(OfSinusoids):
    """A training's job is one node's own work, which is what `estimate` times."""

    stage, over = "bsmall_sensors", {"s": ["${seeds[0]}"], "m": "${bsmall.networks}"}
    wanted, shared, hardware = True, False, Hardware()
    memory_advice = "Lower the number of nodes under bsmall.graphs"
    ended: dict[str, Any] | None = None

    @cached_property
    def runs(self) -> dict[str, SensorRun]:
        return self.bsmall.sensor_runs(self.name, self.training_seed)

    @property
    def params(self) -> MetaParams:
        return self.bsmall.sinusoid.training

    @property
    def copies(self) -> int:  # type: ignore[override]
        return len(neighbours_in(self.bsmall.graphs[self.name]))

    def trainings(self) -> Iterator[Training]:
        for name, run in self.runs.items():
            training = self.training(name, Sinusoids(run.meta, self.hardware), run.dropout)
            yield training._replace(params=run.model_dump())

    def fit(self, training: Training, session: Session) -> State:
        """The nodes are started once, for all the runs."""
        assert session.folder
        self.ended = self.ended or run_network(self.runs, session.folder.parent)
        with atomic(self.model_file(training.name)) as target:
            shutil.copyfile(session.folder / "model.safetensors", target)
        for point in (state := State(**self.ended[training.name])).curve:
            session.on_point(point)
        return state

    def save(self, training: Training) -> Changes:
        return {"lost_layers": lost_layers(self.load(training.name), training.name)}

    @property
    def artifact(self) -> str:
        return f"sensors-{self.name}"

    @property
    def logged(self) -> Changes:
        return {name: run.model_dump() for name, run in self.runs.items()}

    @property
    def sections(self) -> list[str]:
        own = ["methods", "sinusoid.training", "sinusoid.dropout", "sensors", f"graphs.{self.name}"]
        return [f"bsmall.{name}" for name in own]
