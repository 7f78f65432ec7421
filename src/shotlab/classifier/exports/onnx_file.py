"""A fitted classifier as one ONNX file, with its resizing, normalisation and thresholds."""

import copy
import json
import logging
import math
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.classifier.exports.onnx_frame import OPSET, PLACES, framed
from shotlab.classifier.network import Labeller
from shotlab.classifier.predictions import UNKNOWN, Labelling, Thresholds
from shotlab.core.storage import atomic
from shotlab.errors import ShotlabError
from shotlab.training.device import Hardware

OUTPUTS = ["label", "probabilities", "familiar", "novelty"]
# For probabilities, and for novelty, which magnifies small differences.
TOLERANCE, NOVELTY_TOLERANCE = 0.01, 0.05
# One ONNX file is one Protocol Buffers message, of 2 GiB at most. The graph needs a little of it.
MOST_BYTES = 2**31 - 2**25


class Deciding(nn.Module):
    """`Thresholds.decide` for a batch. The label after the last class is "unknown"."""

    def __init__(self, labelling: Labelling, thresholds: Thresholds) -> None:
        super().__init__()
        self.run, self.thresholds = copy.deepcopy(labelling.run).cpu(), thresholds
        self.answers = OUTPUTS if thresholds.by_novelty else OUTPUTS[:-1]
        self.names = self.answers + PLACES * (labelling.run is not labelling.network)

    def forward(self, squares: Tensor) -> tuple[Tensor, ...]:
        probabilities, novelty, *places = self.run(squares)
        label, familiar = probabilities.argmax(1), novelty <= self.thresholds.most_novelty
        if self.thresholds.rejects:
            sure = probabilities.amax(1) >= self.thresholds.least_confidence
            label = torch.where(familiar & sure, label, probabilities.shape[1])
        return *(label, probabilities, familiar, novelty)[: len(self.answers)], *places


def export(labelling: Labelling, thresholds: Thresholds, path: Path) -> None:
    """The file is written only if ONNX Runtime reproduces the classifier on a probe."""
    if not all(map(find_spec, ["onnx", "onnxscript", "onnxruntime"])):
        raise ShotlabError(
            'ONNX is an optional extra. Run `pip install ".[onnx]"` in shotlab\'s folder.'
        )
    import onnx

    network = labelling.network
    _check_size(network, [*network.parameters(), *network.buffers()])
    body = _traced(Deciding(labelling, thresholds).eval(), network)
    model = framed(body, network.resolution, network.crop)
    notes = {
        "classes": network.classes.tolist() + [UNKNOWN] * thresholds.rejects,
        "bits": labelling.bits,
        "crop": network.crop,
        "least_confidence": thresholds.least_confidence,
        "most_novelty": thresholds.most_novelty if math.isfinite(thresholds.most_novelty) else None,
    }
    onnx.helper.set_model_props(model, {name: json.dumps(note) for name, note in notes.items()})
    content = model.SerializeToString()
    _verify(content, labelling)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _traced(deciding: Deciding, network: Labeller) -> Any:
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        # The exporter reads cuDNN's older precision flag, which raises unless the newer agrees.
        with warnings.catch_warnings(action="ignore"), Hardware().tf32():
            program = torch.onnx.export(
                deciding,
                (torch.zeros(2, network.resolution, network.resolution, 3),),
                output_names=deciding.names,
                opset_version=OPSET,
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ShotlabError(
            f"torch cannot write {network.name} as ONNX ({type(error).__name__}).\n"
            "Fit with another model, such as the default."
        ) from None
    assert program
    # Folding constants can add to the weights.
    _check_size(network, [one.const_value for one in program.model.graph.initializers.values()])
    _drop_notes(model := program.model_proto)
    return model


def _check_size(network: Labeller, weights: list[Any]) -> None:
    if (size := sum(one.nbytes for one in weights)) > MOST_BYTES:
        raise ShotlabError(
            f"As ONNX, {network.name} would take {size / 1e9:.2f} GB, and one ONNX file holds "
            f"{MOST_BYTES / 1e9:.2f} at most.\nExport it with --format mlflow, or fit with "
            "a smaller model."
        )


def _drop_notes(message: Any) -> None:
    """At any depth of an ONNX model. torch notes each node's stack trace, with full paths."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)


def _verify(content: bytes, labelling: Labelling) -> None:
    import onnxruntime

    network, width, height = labelling.network, 60, 45
    if crop := network.crop:  # The probe holds the crop, and a crop in shares has some pixels.
        spans = crop.right - crop.left, crop.bottom - crop.top
        sides = np.divide((width, height), spans).clip(max=4096) if crop.in_shares else crop[2:]
        width, height = map(round, sides)
    probe = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    found = dict(zip(names, session.run(None, {"images": probe}), strict=True))
    outcomes = list(labelling(probe))
    limits = {"probabilities": (0, TOLERANCE), "novelty": (TOLERANCE, NOVELTY_TOLERANCE)}
    if len(network.classes) == 1:  # Its probability only restates the novelty.
        del limits["probabilities"]
    if not all(
        np.allclose(found[name], [getattr(one, name) for one in outcomes], *limits[name])
        for name in limits.keys() & found.keys()
    ):
        raise ShotlabError(
            f"As ONNX, {network.name} gives other answers, so nothing was written.\n"
            "Fit with another model, such as the default."
        )
