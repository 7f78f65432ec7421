"""The parts of an ONNX graph that depend on the image's size: the crop, the resizing, the map."""

from typing import Any

from shotlab.inputs.crop import Crop

OPSET = 18
# The outputs of a traced `Locator`, which PLACE turns into pixels.
PLACES = ["heat", "shares"]
HEADER = '<ir_version: {ir}, opset_import: ["" : {opset}]>'
# `region` of inputs/crop.py. A pair is a height and a width.
REGION = """
    size = Shape <start = 1, end = 3> (images)
    sides = Cast <to = 11> (size)
    scale = Pow (sides, in_shares)
    exact_first = Mul (crop_first, scale)
    exact_last = Mul (crop_last, scale)
    round_first = Round (exact_first)
    round_last = Round (exact_last)
    first = Cast <to = 7> (round_first)
    last = Cast <to = 7> (round_last)
"""
# Slice takes what there is of an image that is too small for the crop. Reshape then fails.
CUT = """
    same = Constant <value_ints = [0]> ()
    plane = Constant <value_ints = [1, 2]> ()
    cut = Slice (images, first, last, plane)
    span = Sub (last, first)
    shape = Concat <axis = 0> (same, span, same)
    seen = Reshape (cut, shape)
"""
# Pillow's bicubic filter: across and then down, with each pass rounded to bytes.
FILTER = 'mode = "cubic", antialias = 1, cubic_coeff_a = -0.5, exclude_outside = 1'
RESIZE = """
resize (uint8[batch, height, width, 3] images)
=> (float[batch, {side}, {side}, 3] resized, int64[2] size, int64[2] first, int64[2] last)
<int64[1] side = {{{side}}}, float black = {{0}}, float white = {{255}},
double in_shares = {{{in_shares}}},
double[2] crop_first = {{{crop.top!r}, {crop.left!r}}},
double[2] crop_last = {{{crop.bottom!r}, {crop.right!r}}}>
{{
    {region}
    {cut}
    floats = Cast <to = 1> (seen)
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
# `Place` of layered/locating.py.
PLACE = """
place (float[batch, grid, grid] heat, float[batch, 4] shares, int64[2] size, int64[2] first,
int64[2] last) => (float[batch, height, width] map, int64[batch, 4] box, int64[batch] area)
<int64[2] plane = {1, 2}, int64[4] corners = {1, 0, 1, 0}, int64[1] across = {1}>
{
    span = Sub (last, first)
    stretched = Resize <mode = "linear", axes = [1, 2]> (heat, "", "", span)
    after = Sub (size, last)
    margins = Concat <axis = 0> (first, after)
    map = Pad (stretched, margins, "", plane)
    spans = Gather (span, corners)
    lengths = Cast <to = 1> (spans)
    exact = Mul (shares, lengths)
    rounded = Round (exact)
    offsets = Cast <to = 7> (rounded)
    origin = Gather (first, corners)
    most = ReduceMax (shares, across)
    some = Ceil (most)
    boxed = Cast <to = 7> (some)
    start = Mul (origin, boxed)
    box = Add (offsets, start)
    near, far = Split <axis = 1, num_outputs = 2> (box)
    extent = Sub (far, near)
    area = ReduceProd <keepdims = 0> (extent, across)
}
"""


def framed(body: Any, side: int, crop: Crop | None) -> Any:
    """The traced model, which takes squares, as one that takes images of any size."""
    from onnx import compose, parser

    def parsed(text: str) -> Any:
        return parser.parse_model(HEADER.format(ir=body.ir_version, opset=OPSET) + text)

    seen, cut = crop or Crop(0.0, 0.0, 1.0, 1.0), CUT if crop else "seen = Identity (images)"
    text = RESIZE.format(
        side=side, crop=seen, in_shares=int(seen.in_shares), region=REGION, cut=cut, filter=FILTER
    )
    resize = compose.add_prefix(parsed(text), "resize/", rename_inputs=False)
    model = compose.merge_models(resize, body, [("resize/resized", "squares")])
    links = [(f"resize/{name}", f"place/{name}") for name in ("size", "first", "last")]
    if body.graph.output[-1].name != PLACES[-1]:
        del model.graph.output[: len(links)]
        return model
    place = compose.add_prefix(parsed(PLACE), "place/", rename_outputs=False)
    return compose.merge_models(model, place, links + [(x, f"place/{x}") for x in PLACES])
