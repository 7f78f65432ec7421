"""A fitted classifier as one ONNX file, with its resizing and normalisation."""

import copy
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shotlab.classifier.inputs.images import read
from shotlab.classifier.network import FittedNetwork
from shotlab.errors import ShotlabError
from shotlab.storage import atomic

OPSET = 18
OUTPUTS = ["label", "probabilities", "familiar"]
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
TOLERANCE = 0.01


class Labelling(nn.Module):
    def __init__(self, network: FittedNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        probabilities, familiar = self.network(squares)
        return probabilities.argmax(1), probabilities, familiar


def export(network: FittedNetwork, path: Path) -> None:
    """The file is written only if ONNX Runtime reproduces the classifier on a probe."""
    if not all(map(find_spec, ["onnx", "onnxscript", "onnxruntime"])):
        raise ShotlabError(
            'ONNX is an optional extra. Run `pip install ".[onnx]"` in shotlab\'s folder.'
        )
    import onnx

    network = copy.deepcopy(network).cpu()
    body = _traced(network)
    text = RESIZE.format(ir=body.ir_version, opset=OPSET, side=network.resolution, filter=FILTER)
    resize = onnx.compose.add_prefix(onnx.parser.parse_model(text), "resize/", rename_inputs=False)
    model = onnx.compose.merge_models(resize, body, [("resize/resized", "squares")])
    classes = json.dumps(network.classes.tolist())
    onnx.helper.set_model_props(model, {"classes": classes})
    content = model.SerializeToString()
    _verify(content, network)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _traced(network: FittedNetwork) -> "onnx.ModelProto":  # type: ignore[name-defined]  # noqa: F821
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Labelling(network).eval(),
                (torch.zeros(2, network.resolution, network.resolution, 3),),
                output_names=OUTPUTS,
                opset_version=OPSET,
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ShotlabError(
            f"torch cannot write {network.encoder.name} as ONNX ({type(error).__name__}).\n"
            "Fit with another model, such as the default."
        ) from None
    assert program
    return program.model_proto


@torch.no_grad()
def _verify(content: bytes, network: FittedNetwork) -> None:
    import onnxruntime

    probe = np.random.default_rng(0).integers(256, size=(3, 45, 60, 3), dtype=np.uint8)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run(["probabilities"], {"images": probe})
    expected, _ = network(torch.tensor(np.stack([read(one, network.resolution) for one in probe])))
    if not np.allclose(found, expected.numpy(), atol=TOLERANCE):
        raise ShotlabError(
            f"As ONNX, {network.encoder.name} gives other answers, so nothing was written.\n"
            "Fit with another model, such as the default."
        )
