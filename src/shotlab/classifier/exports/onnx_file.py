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

from shotlab.classifier.network import Labeller
from shotlab.classifier.predictions import UNKNOWN, Thresholds
from shotlab.core.storage import atomic
from shotlab.errors import ShotlabError
from shotlab.inputs.images import read
from shotlab.training.device import Hardware

OPSET = 18
OUTPUTS = ["label", "probabilities", "familiar", "novelty"]
# Pillow's bicubic filter: across and then down, with each pass rounded to bytes.
RESIZE = """
<ir_version: {ir}, opset_import: ["" : {opset}]>
resize (uint8[batch, height, width, 3] images) => (float[batch, {side}, {side}, 3] resized)
<int64[1] side = {{{side}}}, float black = {{0}}, float white = {{255}}>
{{
    floats = Cast <to = 1> (images)
    planes = Transpose <perm = [0, 3, 1, 2]> (floats)
    across = Resize <{filter}, axes = [3]> (planes, "", "", side)
    across_whole = Round (across)
    across_bytes = Clip (across_whole, black, white)
    down = Resize <{filter}, axes = [2]> (across_bytes, "", "", side)
    down_whole = Round (down)
    down_bytes = Clip (down_whole, black, white)
    resized = Transpose <perm = [0, 2, 3, 1]> (down_bytes)
}}
"""
FILTER = 'mode = "cubic", antialias = 1, cubic_coeff_a = -0.5, exclude_outside = 1'
# For probabilities, and for novelty, which magnifies small differences.
TOLERANCE, NOVELTY_TOLERANCE = 0.01, 0.05
# One ONNX file is one Protocol Buffers message, of 2 GiB at most. The graph needs a little of it.
MOST_BYTES = 2**31 - 2**25


class Deciding(nn.Module):
    """`Thresholds.decide` for a batch. The label after the last class is "unknown"."""

    def __init__(self, network: Labeller, thresholds: Thresholds) -> None:
        super().__init__()
        self.network, self.thresholds = network, thresholds
        self.names = OUTPUTS if thresholds.by_rate else OUTPUTS[:-1]

    def forward(self, squares: Tensor) -> tuple[Tensor, ...]:
        probabilities, novelty = self.network(squares)
        label, familiar = probabilities.argmax(1), novelty <= self.thresholds.most_novelty
        if self.thresholds.rejects:
            sure = probabilities.amax(1) >= self.thresholds.least_confidence
            label = torch.where(familiar & sure, label, probabilities.shape[1])
        return (label, probabilities, familiar, novelty)[: len(self.names)]


def export(network: Labeller, thresholds: Thresholds, bits: int, path: Path) -> None:
    """The file is written only if ONNX Runtime reproduces the classifier on a probe."""
    if not all(map(find_spec, ["onnx", "onnxscript", "onnxruntime"])):
        raise ShotlabError(
            'ONNX is an optional extra. Run `pip install ".[onnx]"` in shotlab\'s folder.'
        )
    import onnx

    _check_size(network, [*network.parameters(), *network.buffers()])
    deciding = Deciding(network := copy.deepcopy(network).cpu(), thresholds).eval()
    body = _traced(deciding)
    text = RESIZE.format(ir=body.ir_version, opset=OPSET, side=network.resolution, filter=FILTER)
    resize = onnx.compose.add_prefix(onnx.parser.parse_model(text), "resize/", rename_inputs=False)
    model = onnx.compose.merge_models(resize, body, [("resize/resized", "squares")])
    notes = {
        "classes": network.classes.tolist() + [UNKNOWN] * thresholds.rejects,
        "bits": bits,
        "least_confidence": thresholds.least_confidence,
        "most_novelty": thresholds.most_novelty if math.isfinite(thresholds.most_novelty) else None,
    }
    onnx.helper.set_model_props(model, {name: json.dumps(note) for name, note in notes.items()})
    content = model.SerializeToString()
    _verify(content, deciding)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _traced(deciding: Deciding) -> "onnx.ModelProto":  # type: ignore[name-defined]  # noqa: F821
    network = deciding.network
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


@torch.no_grad()
def _verify(content: bytes, deciding: Deciding) -> None:
    import onnxruntime

    probe = np.random.default_rng(0).integers(256, size=(3, 45, 60, 3), dtype=np.uint8)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    network, found = deciding.network, session.run(None, {"images": probe})
    expected = deciding(torch.tensor(np.stack([read(one, network.resolution) for one in probe])))
    limits = {"probabilities": (0, TOLERANCE), "novelty": (TOLERANCE, NOVELTY_TOLERANCE)}
    if not all(
        np.allclose(theirs, ours.numpy(), *limits[name])
        for name, theirs, ours in zip(deciding.names, found, expected, strict=True)
        if name in limits
    ):
        raise ShotlabError(
            f"As ONNX, {network.name} gives other answers, so nothing was written.\n"
            "Fit with another model, such as the default."
        )
