"""The public face of the package, with scikit-learn's verbs."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from shotlab.classifier.adapted import AdaptedNetwork
from shotlab.classifier.fitting.familiarity import FALSE_ALARMS
from shotlab.classifier.fitting.measurement import Accuracy
from shotlab.classifier.flat_folders import check_may_join
from shotlab.classifier.layered.fit import LayeredFit
from shotlab.classifier.layered.locating import Locator
from shotlab.classifier.layered.memory import BY_FEATURES, Memory
from shotlab.classifier.layered.network import LayeredNetwork
from shotlab.classifier.layered.reader import Reader
from shotlab.classifier.layered.removal import listed_rows
from shotlab.classifier.linear import LinearFit, LinearNetwork
from shotlab.classifier.models import ALTERNATIVE, TiedModel, model_for
from shotlab.classifier.network import Labeller
from shotlab.classifier.predictions import (
    Labelling,
    Located,
    Outcome,
    Prediction,
    Rejection,
    Thresholds,
)
from shotlab.classifier.roster import beside
from shotlab.classifier.training import Fit
from shotlab.core.storage import exclusive, kind_of, read_arrays
from shotlab.errors import ShotlabError
from shotlab.inputs.batches import check_bits, found_bits
from shotlab.inputs.crop import Crop
from shotlab.inputs.examples import Examples
from shotlab.inputs.files import REPORT_SUFFIX
from shotlab.inputs.given import given_examples, given_images
from shotlab.inputs.images import UnreadableError, listing
from shotlab.models.pretrained.encoder import Encoder
from shotlab.training.device import Hardware
from shotlab.training.params import HardwareParams

log = logging.getLogger(__name__)

Location = str | PathLike[str]

DEFAULT_MODELS = {
    "layers": ("facebook/dinov2-small", "timm/resnet18.a1_in1k"),
    "linear": ("facebook/dinov2-small",),
    "fast": ("timm/mobilenetv3_large_100.ra_in1k",),
}
# The fast model's maps are coarse, so it sees more than its own 224 px.
FAST_RESOLUTION = 320


class Classifier(ClassifierMixin, BaseEstimator):
    """An image classifier from a few labelled images of each class.

    `model` is a Hub name, a folder with a Hub model's files, a file that the pipeline trained, or
    a list of these; None takes the default ones. The `method` "layers" weighs all their layers
    for the task, and "linear" puts a head on the output of the best one. `resolution` is the side
    that images are squashed to; None takes each model's own. `fast` takes one small model in place
    of the default ones. `crop` is the left, top, right and bottom of the region to look at, in
    pixels or in shares of the sides.

    With `unknown_below`, `predict` answers "unknown" for an image with less confidence than that,
    and for one that is like no class. `false_rejects` is the share of the known classes' images
    that the second test may cost, and turns that test on. `most_novelty` gives that test's
    threshold directly. `bits` is the depth of a camera that writes 16-bit files; None finds it.
    `find_duplicates` keeps near-duplicates in one fold.
    `device` is "cpu", "cuda" or "mps"; "auto" takes a GPU if there is one.
    """

    def __init__(
        self,
        model: Location | Sequence[Location] | None = None,
        *,
        method: str = "layers",
        resolution: int | None = None,
        fast: bool = False,
        crop: str | Sequence[float] | None = None,
        unknown_below: float | None = None,
        false_rejects: float | None = None,
        most_novelty: float | None = None,
        bits: int | None = None,
        find_duplicates: bool = True,
        device: str = "auto",
    ) -> None:
        self.model, self.method, self.resolution, self.bits = model, method, resolution, bits
        self.unknown_below, self.false_rejects = unknown_below, false_rejects
        self.most_novelty, self.fast, self.crop = most_novelty, fast, crop
        self.find_duplicates, self.device = find_duplicates, device

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the classes from labelled images.

        `X` alone is a folder of classes or a CSV. With labels `y`, it is the images: paths, files'
        bytes, open files, PIL images, tensors or arrays. Those with the same entry in `groups`,
        such as shots of one part, are never split between folds.
        """
        if self.method not in ("layers", "linear"):
            raise ShotlabError(f'There is no method "{self.method}". Give "layers" or "linear".')
        crop, examples = Crop.of(self.crop), self._checked(given_examples(X, y, groups))
        models = self._models()
        encoders = [model for model in models if isinstance(model, Encoder)]
        if len(examples.classes) == 1 and (self.method == "linear" or not encoders):
            raise ShotlabError(
                f'There is one class, "{examples.classes[0]}". Add another, or use the default '
                "method with a frozen model, which can tell one class from all else."
            )
        bits, device = self.bits or found_bits(examples.sources), self._device()
        self._read_from: dict[Path, object] = {}
        if len(models) == 1 and isinstance(models[0], TiedModel):
            return self._use(AdaptedNetwork(models[0], examples, bits, crop), None)
        if len(encoders) < len(models):
            raise _tied(next(model for model in models if isinstance(model, TiedModel)).name)
        fit: Fit
        if self.method == "linear":
            fit = LinearFit(
                examples, encoders, bits, device, crop=crop, find_duplicates=self.find_duplicates
            )
        else:
            reader = Reader(encoders, crop, fast=self.fast)
            memory = Memory.of(examples, reader, bits, device)
            fit = LayeredFit(memory, reader, bits, find_duplicates=self.find_duplicates)
        return self._use(fit.network, fit)

    def extend(self, X: Any = None, y: Any = None, groups: Any = None, remove: Any = None) -> Self:
        """Add images or classes, given as for `fit`. An image that it has takes the new label.

        `remove` has images to take out: a folder, a file that lists them, or the images.
        """
        earlier = self._layered("be extended")
        only = earlier.classes[0].item() if len(earlier.classes) == 1 else None
        memory, reader = earlier.memory, earlier.reader
        bits, device = self._labelling().bits, self._device()
        if bits != earlier.bits:
            log.warning(
                "The classifier now reads 16-bit files as %d-bit data, and no longer as %d-bit. "
                "For the earlier camera's images, give --bits %d.",
                *(bits, earlier.bits, earlier.bits),
            )
        gone = [] if remove is None else listed_rows(remove, earlier, bits, device)
        if X is not None:
            more = self._checked(given_examples(X, y, groups))
            if y is None and isinstance(X, str | PathLike):
                check_may_join(Path(X), more, only)
            memory.roster.check_room(more)
            memory = memory.joined(Memory.of(more, reader, bits, device), reader.grid**2)
        added = memory.roster.sources[len(earlier.memory.features) :]
        if added and self.find_duplicates and not earlier.memory.roster.pictured.all():
            log.warning("%s", BY_FEATURES)
            memory = replace(memory, copies=earlier.memory.copies_with(added, reader, bits, device))
        fit = LayeredFit(memory.without(gone), reader, bits, find_duplicates=self.find_duplicates)
        fit.network.extended = True
        if gone:
            log.warning(
                "Removed these. Move them out of any folder that you will give again.\n%s",
                listing([f"  {memory.roster.names[row]}" for row in gone]),
            )
        changed = added or gone or not np.array_equal(fit.data.labels, earlier.memory.roster.labels)
        if self.most_novelty is not None and changed:
            log.warning(
                "Novelty is measured against the labelled images, so the threshold of %g now "
                "means something else. Check it with `shotlab evaluate`.",
                self.most_novelty,
            )
        if only is not None and fit.data.way > 1 and self.most_novelty is None:
            # Or a second class would end the rejecting.
            self.false_rejects = self.false_rejects or FALSE_ALARMS
        return self._use(fit.network, fit)

    def classify(self, X: Any) -> list[Prediction]:
        """Each image's `label`, `confidence`, `best_class`, `reason` and `novelty`."""
        decide = self._thresholds().decide
        return [decide(one.probabilities, one.novelty) for one in self._readable(X)]

    def locate(self, X: Any) -> list[Located]:
        """Each image's `prediction`, its `map` of novelty, and the `box` round the map's peak."""
        decide = self._thresholds().decide
        return [
            Located(decide(one.probabilities, one.novelty), place.map, place.box, place.area)
            for one in self._readable(X, locating=True)
            if (place := one.place)
        ]

    def predict(self, X: Any) -> np.ndarray:
        """Each image's label."""
        kind = object if self._thresholds().rejects else self.classes_.dtype
        return np.array([one.label for one in self.classify(X)], dtype=kind)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(images, classes) calibrated probabilities, in the order of `classes_`."""
        rows = [one.probabilities for one in self._readable(X)]
        return np.array(rows).reshape(-1, len(self.classes_))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of images that `predict` labels rightly. `X` alone is a folder or a CSV."""
        if y is None:
            examples, known = given_examples(X, held_out=True), self._fitted().classes.astype(str)
            if lacking := sorted({*examples.classes.astype(str)} - {*known}):
                log.warning(
                    "The classifier has no class %s, so those images count as wrong. "
                    "`shotlab evaluate` measures how it rejects them.",
                    ", ".join(lacking),
                )
            found = self.predict(examples.sources).astype(str)  # A folder's name is text.
            right = found == examples.classes.astype(str)[examples.labels]
            return float(np.average(right, weights=sample_weight))
        return float(super().score(X, y, sample_weight))

    def measure(self, report: Location | None = None) -> Accuracy | None:
        """Balanced accuracy by cross-validation, or None if no image can be held out.

        `report` is a folder to write the full report into.
        """
        self._frozen()
        if self._fit is None:
            raise ShotlabError("A loaded classifier has no images to measure on. Fit it again.")
        measurement = self._fit.measurement
        self._network.estimate = measurement.accuracy()
        left_out = [str(name) for name in np.delete(self.classes_, measurement.data.labels)]
        if left_out and len(self.classes_) > 1:
            log.warning("Not measured, for want of a second group: %s.", ", ".join(left_out))
        if report is not None:
            from shotlab.classifier.report.page import write_report

            write_report(Path(report), self._fit, measurement, self._rejection())
        return self._network.estimate

    def save(self, path: Location) -> None:
        """Write one file that needs neither the network nor the images, and names no image.

        The images' names and thumbnails go into the folder NAME.report. A file that this
        classifier was loaded from is not replaced if it has changed since.
        """
        self._frozen()
        with exclusive(path := Path(path)):
            earlier = self._read_from.get(target := path.resolve())
            if earlier and target.exists() and _stamp(target) != earlier:
                raise ShotlabError(
                    f"{path} has changed since this classifier was loaded from it, and saving "
                    "would undo that.\nLoad it again and repeat your change, or save elsewhere."
                )
            self._write(path)
            if earlier:
                self._read_from[target] = _stamp(target)

    @classmethod
    def load(
        cls,
        path: Location,
        *,
        unknown_below: float | None = None,
        false_rejects: float | None = None,
        most_novelty: float | None = None,
        bits: int | None = None,
        device: str = "auto",
    ) -> Self:
        """Open a file that `save` or `shotlab fit` wrote.

        `bits` replaces the stored depth, and `false_rejects` or `most_novelty` the threshold.
        """
        if kind_of(path := Path(path)) != "classifier":
            fault = "is not a whole fitted classifier" if path.exists() else "does not exist"
            raise ShotlabError(f"{path} {fault}. Give a file that `shotlab fit` wrote.")
        stamp = _stamp(path)
        header, arrays = read_arrays(path, "classifier")
        method = header.get("method", "linear")
        network = (LayeredNetwork if method == "layers" else LinearNetwork).restored(header, arrays)
        for file in {_examples_file(path), _examples_file(path.resolve())}:
            network.load_examples(file)
        names = [name for name, _ in header.get("models", [])] or [network.name]
        network.estimate = header.get("estimate") and Accuracy(*header["estimate"])
        if false_rejects is None and most_novelty is None:
            false_rejects, most_novelty = header.get("false_rejects"), header.get("most_novelty")
        loaded = cls(
            None if header.get("fast") else names if len(names) > 1 else names[0],
            method=method,
            resolution=network.resolution,
            fast=header.get("fast", False),
            crop=network.crop,
            unknown_below=unknown_below,
            false_rejects=false_rejects,
            most_novelty=most_novelty,
            bits=bits,
            device=device,
        )
        loaded._read_from = {path.resolve(): stamp}
        return loaded._use(network, None)

    def export(self, path: Location, format: str = "onnx", *, boxes: bool = False) -> None:
        """Write an ONNX file, or a folder that MLflow serves. Both answer as `predict` does.

        With `boxes`, the ONNX file also gives what `locate` does.
        """
        from shotlab.classifier.exports import mlflow_model, onnx_file

        self._frozen()
        if format == "onnx":
            onnx_file.export(self._labelling(locating=boxes), self._thresholds(), Path(path))
        elif boxes:
            raise ShotlabError("Only an ONNX file gives boxes. Export that, or leave --boxes out.")
        elif format == "mlflow":
            mlflow_model.export(self, Path(path))
        else:
            raise ShotlabError(f'There is no format "{format}". Give "onnx" or "mlflow".')

    def _checked(self, examples: Examples) -> Examples:
        check_bits(self.bits)
        self._rejection().check(examples.classes)
        return examples

    def _models(self) -> list[Encoder | TiedModel]:
        if self.fast and self.model is not None:
            raise ShotlabError("--fast and --model both choose the model. Give one of the two.")
        usual = DEFAULT_MODELS["fast" if self.fast else self.method]
        given = usual if self.model is None else self.model
        if not (names := [given] if isinstance(given, str | PathLike) else given):
            raise ShotlabError("The list of models is empty. Give at least one.")
        side = FAST_RESOLUTION if self.fast and self.resolution is None else self.resolution
        return [model_for(name, side) for name in dict.fromkeys(names)]

    def _use(self, network: Labeller, fit: Fit | None) -> Self:
        Thresholds.of(network, self._rejection())
        self._network, self._fit, self.classes_ = network, fit, network.classes
        self._labelling()
        return self

    def _write(self, path: Path) -> None:
        (network := self._frozen()).save(path, self._stored_options())
        network.save_examples(_examples_file(path))

    def _stored_options(self) -> dict[str, Any]:
        most = self._thresholds().most_novelty
        return {
            "bits": self._labelling().bits,
            "fast": bool(self.fast),
            "false_rejects": self.false_rejects,
            "most_novelty": None if self.most_novelty is None else most,
        }

    def _device(self) -> str:
        if self.device == "auto":
            return best_device()
        if self.device not in ("cpu", "cuda", "mps"):
            raise ShotlabError(f'There is no device "{self.device}". Give auto, cpu, cuda or mps.')
        if self.device not in ("cpu", best_device()):
            raise ShotlabError(f"torch finds no {self.device} device here. Give cpu, or auto.")
        return self.device

    def _fitted(self) -> Labeller:
        if not hasattr(self, "classes_"):
            raise NotFittedError("Call `fit` first, or use `Classifier.load`.")
        return self._network

    def _frozen(self) -> Labeller:
        if isinstance(network := self._fitted(), AdaptedNetwork):
            raise _tied(network.name)
        return network

    def _layered(self, purpose: str) -> LayeredNetwork:
        if not isinstance(network := self._fitted(), LayeredNetwork):
            raise ShotlabError(
                f"This classifier keeps nothing of its labelled images, so it cannot {purpose}.\n"
                "Fit it again with the default method and a frozen model."
            )
        return network

    def _rejection(self) -> Rejection:
        return Rejection(self.unknown_below, self.false_rejects, self.most_novelty)

    def _thresholds(self) -> Thresholds:
        return Thresholds.of(self._fitted(), self._rejection())

    def _labelling(self, *, locating: bool = False) -> Labelling:
        check_bits(self.bits)
        device = "cpu" if isinstance(network := self._fitted(), AdaptedNetwork) else self._device()
        locator = None
        if locating:
            thresholds = self._thresholds()
            most = thresholds.most_novelty if thresholds.rejects else math.inf
            locator = Locator(self._layered("say where a defect is"), most)
        return Labelling(network, self.bits or network.bits, device, locator)

    def _readable(self, images: Any, *, locating: bool = False) -> Iterator[Outcome]:
        for outcome in self._labelling(locating=locating)(given_images(images)):
            if isinstance(outcome, UnreadableError):
                raise outcome
            yield outcome


def best_device() -> str:
    """NVIDIA's GPU, or else Apple's, or else the CPU."""
    device = Hardware.pick(HardwareParams()).device
    return "mps" if device == "cpu" and torch.backends.mps.is_available() else device


def _examples_file(classifier: Path) -> Path:
    """It lies with the report, which also names and shows the images, and is not shipped."""
    return beside(classifier, REPORT_SUFFIX) / "examples.safetensors"


def _stamp(path: Path) -> object:
    """It changes when the file is written again."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _tied(name: str) -> ShotlabError:
    return ShotlabError(
        f"{name} adapts to the support or is a plug-in, so it cannot be cross-validated or saved.\n"
        f"Use it with `shotlab predict --support`. {ALTERNATIVE}"
    )
