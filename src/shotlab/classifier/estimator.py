"""The public face of the package, with scikit-learn's verbs."""

import logging
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from shotlab.backbones.pretrained.encoder import Encoder
from shotlab.classifier.adapted import AdaptedNetwork
from shotlab.classifier.fitting.measurement import Accuracy, measure
from shotlab.classifier.inputs.examples import Examples, sources
from shotlab.classifier.inputs.images import UnreadableError
from shotlab.classifier.models.loading import load_model
from shotlab.classifier.models.trained import ALTERNATIVE, TiedModel
from shotlab.classifier.network import FittedNetwork
from shotlab.classifier.predictions import Prediction, check_unknown, predictions
from shotlab.classifier.training import Fit
from shotlab.errors import ShotlabError
from shotlab.training.device import Hardware
from shotlab.training.params import HardwareParams

log = logging.getLogger(__name__)

Location = str | PathLike[str]

DEFAULT_MODEL = "facebook/dinov2-small"


class Classifier(ClassifierMixin, BaseEstimator):
    """An image classifier from a few labelled images of each class.

    `model` is a Hub name, a folder with a Hub model's files, a file that the pipeline trained, or
    a list of these to choose among. `resolution` is the side that images are squashed to; None
    takes each model's own. With `unknown_below`, `predict` answers "unknown" for an image with
    less confidence than that, and for one that is like no class. `find_duplicates` keeps
    near-duplicates in one fold.
    """

    def __init__(
        self,
        model: Location | Sequence[Location] = DEFAULT_MODEL,
        *,
        resolution: int | None = None,
        unknown_below: float | None = None,
        find_duplicates: bool = True,
    ) -> None:
        self.find_duplicates = find_duplicates
        self.model, self.resolution, self.unknown_below = model, resolution, unknown_below

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`X` alone is a folder of classes or a CSV. With labels `y`, it is the images.

        Images are paths, PIL images, tensors or arrays, of bytes or of floats from 0 to 1. Those
        with the same entry in `groups`, such as shots of one part, are never split between folds.
        """
        if y is not None:
            examples = Examples.of(X, y, groups)
        elif isinstance(X, str | PathLike) and groups is None:
            examples = Examples.at(Path(X))
        else:
            raise ShotlabError("Give a folder of classes or a CSV alone, or images with labels.")
        check_unknown(self.unknown_below, examples.classes)
        names = [self.model] if isinstance(self.model, str | PathLike) else self.model
        if not (models := [load_model(name, self.resolution) for name in dict.fromkeys(names)]):
            raise ShotlabError("The list of models is empty. Give at least one.")
        if len(models) == 1 and isinstance(models[0], TiedModel):
            return self._use(AdaptedNetwork(models[0], examples), None)
        encoders = [model for model in models if isinstance(model, Encoder)]
        if len(encoders) < len(models):
            raise _tied(next(model for model in models if isinstance(model, TiedModel)).name)
        fit = Fit(examples, encoders, _best_device(), find_duplicates=self.find_duplicates)
        return self._use(fit.network, fit)

    def predict(self, X: Any) -> np.ndarray:
        """One label an image."""
        labels = [one.label(self.unknown_below) for one in self._readable(X)]
        return np.array(labels, dtype=self.classes_.dtype if self.unknown_below is None else object)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(images, classes) calibrated probabilities, in the order of `classes_`."""
        rows = [one.probabilities for one in self._readable(X)]
        return np.array(rows).reshape(-1, len(self.classes_))

    def measure(self, report: Location | None = None) -> Accuracy | None:
        """Balanced accuracy by nested cross-validation, or None if no image can be held out.

        `report` is a folder to write the full report into.
        """
        self._frozen()
        if self._fit is None:
            raise ShotlabError("A loaded classifier has no images to measure on. Fit it again.")
        measurement = measure(self._fit.features, self._fit.data)
        if left_out := [str(name) for name in np.delete(self.classes_, measurement.data.labels)]:
            log.warning("Not measured, for want of a second group: %s.", ", ".join(left_out))
        if report is not None:
            from shotlab.classifier.report.page import write_report

            write_report(Path(report), self._fit, measurement)
        return measurement.accuracy()

    def save(self, path: Location) -> None:
        """Write one file that needs neither the network nor the images."""
        self._frozen().save(Path(path))

    @classmethod
    def load(cls, path: Location, *, unknown_below: float | None = None) -> Self:
        network = FittedNetwork.load(Path(path))
        loaded = cls(network.encoder.name, resolution=network.resolution)
        return loaded.set_params(unknown_below=unknown_below)._use(network, None)

    def export(self, path: Location) -> None:
        """Write ONNX."""
        from shotlab.classifier.onnx_file import export

        export(self._frozen(), Path(path))

    def _use(self, network: FittedNetwork | AdaptedNetwork, fit: Fit | None) -> Self:
        self._device = _best_device() if isinstance(network, FittedNetwork) else "cpu"
        self._network, self._fit, self.classes_ = network.to(self._device), fit, network.classes
        return self

    def _fitted(self) -> FittedNetwork | AdaptedNetwork:
        if not hasattr(self, "classes_"):
            raise NotFittedError("Call `fit` first, or use `Classifier.load`.")
        return self._network

    def _frozen(self) -> FittedNetwork:
        if isinstance(network := self._fitted(), AdaptedNetwork):
            raise _tied(network.name)
        return network

    def _stream(self, images: Any) -> Iterator[Prediction | UnreadableError]:
        network = self._fitted()
        check_unknown(self.unknown_below, self.classes_)
        return predictions(network, sources(images), self._device)

    def _readable(self, images: Any) -> Iterator[Prediction]:
        for outcome in self._stream(images):
            if isinstance(outcome, UnreadableError):
                raise outcome
            yield outcome


def _best_device() -> str:
    return Hardware.pick(HardwareParams()).device


def _tied(name: str) -> ShotlabError:
    return ShotlabError(
        f"{name} adapts to the support or is a plug-in, so it cannot be cross-validated or saved.\n"
        f"Use it with `shotlab predict --support`. {ALTERNATIVE}"
    )
