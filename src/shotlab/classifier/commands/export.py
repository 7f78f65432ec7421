"""`shotlab export`."""

from pathlib import Path

from shotlab.classifier.commands.checks import check_output, check_writable
from shotlab.classifier.estimator import Classifier
from shotlab.core.storage import kind_of


def export(
    model: Path,
    output: Path | None,
    form: str,
    unknown_below: float | None,
    false_rejects: float | None,
    bits: int | None,
) -> None:
    output = output or model.with_name(f"{model.name.removesuffix('.safetensors')}.{form}")
    if form == "onnx":
        check_output(output, "ONNX", lambda path: path.suffix == ".onnx" and not kind_of(path))
    check_writable(output, "--output")
    classifier = Classifier.load(
        model, unknown_below=unknown_below, false_rejects=false_rejects, bits=bits
    )
    classifier.export(output, form)
    print(f"Wrote {output}")
