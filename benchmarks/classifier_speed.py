"""Time `shotlab fit` and `predict` as whole commands, and check the ONNX file against `predict`.

Run it from the project's root, on an idle machine. It reads CIFAR-100 as the pipeline does.
"""

import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image
from transformers import AutoModel

from shotlab.classifier.estimator import DEFAULT_MODEL
from shotlab.sources.catalogue import load_dataset

QUERIES = 1000


def command(*words: object) -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("shotlab"), *map(str, words)], check=True)
    return time.perf_counter() - started


@torch.inference_mode()
def bare_forward_passes() -> float:
    """At the fastest of several batch sizes, on images that are already in memory."""
    model = AutoModel.from_pretrained(DEFAULT_MODEL).eval()

    def seconds(count: int, batch: int) -> float:
        images, started = torch.randn(batch, 3, 224, 224), time.perf_counter()
        for first in range(0, count, batch):
            model(images[: count - first])
        return time.perf_counter() - started

    seconds(8, 8)
    return seconds(QUERIES, min((2, 4, 8, 16, 32), key=lambda batch: seconds(32, batch)))


def write(folder: Path, classes: np.ndarray) -> Path:
    """classes: (classes, images, height, width, RGB)."""
    for label, images in enumerate(classes):
        (folder / str(label)).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / str(label) / f"{number}.png")
    return folder


def onnx_agreement(model: Path, table: Path) -> str:
    session = onnxruntime.InferenceSession(model)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    rows = list(csv.DictReader(table.read_text().splitlines()))
    same = 0
    for row in rows:
        (label,) = session.run(["label"], {"images": np.array(Image.open(row["path"]))[None]})
        same += classes[label[0]] == row["label"]
    return f"{same} of {len(rows)}"


def main(root: Path) -> None:
    test = load_dataset("cifar_fs", Path("data/raw"), 32)[0]["test"]
    generator = np.random.default_rng(0)
    images = np.stack([test.images[generator.permutation(rows)] for rows in test.rows[:12]])

    support, queries = write(root / "5", images[:5, :5]), write(root / "q", images[:5, 40:240])
    bare = bare_forward_passes()
    whole = command("predict", "--support", support, "--output", root / "5.csv", queries)
    print(f"predict, {QUERIES} images: {whole:.1f} s; bare: {bare:.1f} s; {whole / bare:.2f} times")

    model, table = root / "12.safetensors", root / "12.csv"
    seconds = command("fit", write(root / "12", images[:, :40]), "--output", model)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"fit, 12 classes of 40 images: {seconds:.1f} s; peak of either command: {peak} MB")

    command("predict", "--model", model, "--output", table, write(root / "new", images[:, 40:65]))
    command("export", model, "--output", root / "12.onnx")
    print(f"ONNX Runtime agrees with predict on {onnx_agreement(root / '12.onnx', table)} images")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
