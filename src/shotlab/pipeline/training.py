"""A training stage's inputs and outputs."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import torch

from shotlab.data.imageset import ImageSet
from shotlab.pipeline.stage import Stage, Work
from shotlab.pretraining.network import Network
from shotlab.storage import read_json, write_text
from shotlab.training.checkpoints import State
from shotlab.training.device import Hardware
from shotlab.training.loop import SCORE, Job, Point, Session, train
from shotlab.training.validation import Validation

CURVES = ("train_loss", "train_accuracy", SCORE)


class NetworkJob(Job, Protocol):
    @property
    def network(self) -> Network: ...


def describe(hardware: Hardware) -> dict[str, Any]:
    """All about this machine that can change a result's last digits."""
    return {
        "device": torch.cuda.get_device_name() if hardware.device == "cuda" else "cpu",
        "precision": "bfloat16" if hardware.bfloat16 else "float32",
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
        "processes": hardware.team.size,
        "compiled": hardware.compile,
    }


class TrainingStage:
    """Reads the training and validation splits, and has no way to the test split."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.layout, self.seed = stage, stage.layout, stage.training_seed
        self.hardware = Hardware.pick(stage.project.hardware)
        self.params: dict[str, Any] = {"validation": stage.project.validation.model_dump()}
        self.size = stage.project.data[stage.dataset].size
        self.inputs = [self.layout.split("train"), self.layout.split("val")]

    @cached_property
    def images(self) -> ImageSet:
        return ImageSet.load(self.layout.split("train"))

    @cached_property
    def validation(self) -> Validation:
        images = ImageSet.load(self.layout.split("val"))
        return Validation(images, self.stage.project.validation, self.hardware)

    @contextmanager
    def working(
        self, name: str, params: Mapping[str, Any], inputs: Sequence[Path] = ()
    ) -> Iterator[Work]:
        with self.stage.working(
            name, {**params, **self.params}, [*self.inputs, *inputs], describe(self.hardware)
        ) as work:
            yield work

    def tuned(self, study: str) -> dict[str, Any]:
        return read_json(self.stage.outputs.winner(study), "winner")["values"]

    def train(self, name: str, job: NetworkJob, work: Work) -> None:
        """Run the job, and write the model called `name` with its metrics and curves."""
        title, team = self.stage.title, self.hardware.team
        session = Session(title, self.seed, work.folder, work.run.log_metrics, team=team)
        self.keep(name, job.network, train(job, session), work)

    def take(self, name: str, network: Network, work: Work) -> None:
        """The same for a network that needs no training."""
        network = self.hardware.place(network).eval()
        point = {"step": 0, **self.validation.of(network, network.head)}
        work.run.log_metrics(point)
        self.keep(name, network, State(curve=[point], best=point), work)

    def keep(self, name: str, network: Network, state: State, work: Work) -> None:
        if not self.hardware.team.writes:
            return
        folder = self.stage.outputs.artifacts(name, self.seed)
        network.save(self.stage.outputs.model(name, self.seed), self.stage.fingerprint, self.size)
        best = {f"best_{key}": value for key, value in state.best.items() if "train" not in key}
        work.headline(folder / "metrics.json", best)
        write_text(folder / "curves.csv", curve_csv(state.curve, CURVES))
        work.run.log_curves(state.curve, CURVES[1:], "accuracy (%)")
        work.seconds = state.seconds
        work.details |= {"curve": [rounded(point) for point in state.curve], "best": state.best}


def rounded(point: Point) -> Point:
    return {name: round(value, 4) for name, value in point.items()}


def curve_csv(curve: list[Point], names: Sequence[str]) -> str:
    """For `dvc plots`, which wants a value in every cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, ["step", *names], extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rounded(point) for point in curve if point.keys() >= set(names))
    return text.getvalue()
