"""Standard input, MLflow's server and registry, and ONNX Runtime, beside `predict`."""

import base64
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from photos import class_folders, photo, rows, shotlab, timm_model
from PIL import Image
from projects import ROOT

from shotlab.classifier import Classifier, image_files
from shotlab.cli import app
from shotlab.errors import ShotlabError
from shotlab.training.device import Hardware

THRESHOLDS = ["--unknown-below", 0.8, "--false-rejects", 0.1]


@pytest.fixture
def queries(tmp_path):
    """Of the three classes, of two others, and between two classes."""
    folder = class_folders(tmp_path / "new", "abcde", range(10, 13))
    Image.blend(photo(0, 0), photo(1, 0), 0.5).save(folder / "between.png")
    return list(image_files(folder))


def test_each_path_on_standard_input_is_answered_before_the_next_is_read(
    saved, queries, tmp_path, monkeypatch
):
    header, *lines = shotlab("predict", "--model", saved, *queries[:2]).stdout.splitlines()
    expected, received = [header, "gone.png,,", *lines], tmp_path / "received"

    def typed():
        for sent, path in enumerate(["gone.png", *queries[:2]], 1):
            assert received.read_text().splitlines() == expected[:sent]
            yield f"{path}\r\n".encode()

    with received.open("w") as buffered, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", SimpleNamespace(buffer=typed()))
        patch.setattr(sys, "stdout", buffered)
        assert app(["predict", "--model", str(saved), "-"], standalone_mode=False) == 3
        assert received.read_text().splitlines() == expected
    assert "no other image" in str(shotlab("predict", "--model", saved, "-", queries[0]).exception)


@pytest.mark.slow
def test_mlflow_registers_the_export_and_serves_the_labels_of_predict(
    saved, queries, tmp_path, monkeypatch
):
    """The request goes to the server's own handler, with no process around it."""
    expected = rows(shotlab("predict", "--model", saved, *THRESHOLDS, *queries))
    assert {"red", "unknown"} < {row["label"] for row in expected}
    for _ in range(2):
        assert shotlab("export", saved, "--format", "mlflow", *THRESHOLDS).exit_code == 0
    saved.unlink()
    folder, store = tmp_path / "parts.mlflow", f"sqlite:///{tmp_path}/m.db"
    assert not [path for path in folder.rglob("*") if path.suffix in (".pkl", ".pt")]
    pinned = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    assert {"mlflow", "timm", "torch"} <= pinned.keys() - {"dvc", "shotlab"} == pinned.keys()
    package, copy = ROOT / "src" / "shotlab", folder / "code" / "shotlab"
    for source in package.rglob("*.py"):
        assert (copy / source.relative_to(package)).read_bytes() == source.read_bytes()
    from mlflow import MlflowClient, pyfunc  # After the export, which turns its telemetry off.
    from mlflow.pyfunc.scoring_server import invocations

    registry = MlflowClient(store, store)
    registry.create_registered_model("parts")
    registry.create_model_version("parts", folder.as_uri())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    model = pyfunc.load_model("models:/parts/1")
    contents = [*(path.read_bytes() for path in queries), str(queries[0]).encode()]
    request = {"dataframe_records": [{"image": base64.b64encode(x).decode()} for x in contents]}
    schema = model.metadata.get_input_schema()
    answer = invocations(json.dumps(request), "application/json", model, schema)
    *found, path_for_image = json.loads(answer.response)["predictions"]
    assert [(one["label"], one["reason"], f"{one['confidence']:.4f}") for one in found] == [
        (row["label"], row["reason"], row["confidence"]) for row in expected
    ]
    assert (path_for_image["label"], path_for_image["reason"]) == ("unknown", "unreadable")
    (folder / "notes.txt").write_text("mine")
    stored = folder / "data" / "classifier" / "classifier.safetensors"
    refused = shotlab("export", stored, "--format", "mlflow", "--output", folder)
    assert "another --output" in str(refused.exception)


@pytest.mark.slow
def test_onnx_holds_both_models_and_the_thresholds(tiny, queries, tmp_path):
    support = class_folders(tmp_path / "support", numbers=range(12))
    Classifier([tiny, timm_model(tmp_path / "other")]).fit(support).save(saved := tmp_path / "m")
    confidences = [one.confidence for one in Classifier.load(saved).classify(queries[:9])]
    options = ["--unknown-below", np.mean(sorted(confidences)[5:7]), *THRESHOLDS[2:]]
    expected = rows(shotlab("predict", "--model", saved, *options, *queries))
    assert {row["reason"] for row in expected} == {"", "doubtful", "unfamiliar"}
    with Hardware().tf32():  # It undoes the next line, which a user's program may have.
        torch.backends.cudnn.conv.fp32_precision = "tf32"
        assert shotlab("export", saved, *options).exit_code == 0
    content = (tmp_path / "m.onnx").read_bytes()
    for private in (tmp_path, Path(torch.__file__).parents[1], ROOT, ".png", ".py"):
        assert str(private).encode() not in content
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
    images = np.stack([Image.open(path) for path in queries])
    label, _, familiar, novelty = session.run(None, {"images": images})
    assert classes[label].tolist() == [row["label"] for row in expected]
    assert familiar.tolist() == [row["reason"] != "unfamiliar" for row in expected]
    assert novelty == pytest.approx([float(row["novelty"]) for row in expected], rel=0.01, abs=0.05)


def test_a_classifier_too_large_for_one_onnx_file_is_refused_before_it_is_traced(
    saved, monkeypatch
):
    classifier = Classifier.load(saved)
    classifier._fitted().register_buffer("large", torch.zeros(1).expand(2**29))  # It takes no room.
    monkeypatch.setattr("copy.deepcopy", lambda _: pytest.fail("It would take 2 GB."))
    with pytest.raises(ShotlabError, match=r"(?s)2\.15 GB.*--format mlflow"):
        classifier.export(saved.with_suffix(".onnx"))
    assert not saved.with_suffix(".onnx").exists()
