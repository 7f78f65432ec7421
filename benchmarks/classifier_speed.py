"""The default classifier's time and memory, and its ONNX file beside `predict`.

    python benchmarks/classifier_speed.py predict | fit | memory | onnx

Run the first two on an idle machine. All read the sets that classifier_sets.py writes.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
from classifier_sets import RAW
from PIL import Image

from shotlab.classifier import Classifier, image_files
from shotlab.core.memory import keep_freed_memory

SHOTLAB = Path(sys.executable).with_name("shotlab")
TILES, AERIAL = RAW / "real" / "tiles", RAW / "real" / "aerial"
ROUNDS, A_ROUND = 7, 32


def fitted(images: Path, **options: object) -> Classifier:
    """To five images of each class."""
    paths = [path for folder in sorted(images.iterdir()) for path in sorted(folder.iterdir())[:5]]
    return Classifier(**options).fit(paths, [path.parent.name for path in paths])


def predict(_: Path) -> None:
    """From files to labels, with the two methods in turn."""
    keep_freed_memory()
    classifiers = [fitted(TILES, method=method, unknown_below=0) for method in ("layers", "linear")]
    queries, seconds = list(image_files(TILES))[:A_ROUND], np.zeros((ROUNDS, 2))
    for place in np.ndindex(seconds.shape):
        started = time.perf_counter()
        classifiers[place[1]].predict(queries)
        seconds[place] = (time.perf_counter() - started) / len(queries)
    (layers, linear), ratios = 1000 * np.median(seconds, 0), seconds[:, 0] / seconds[:, 1]
    print(f"An image takes {layers:.0f} ms, and {linear:.0f} ms with the linear method.")
    print(f"Ratio: median {np.median(ratios):.2f}, from {ratios.min():.2f} to {ratios.max():.2f}")


def fit(scratch: Path) -> None:
    started = time.perf_counter()
    subprocess.run([SHOTLAB, "fit", AERIAL, "--output", scratch / "model"], check=True)
    seconds, size = time.perf_counter() - started, (scratch / "model").stat().st_size / 1e6
    print(f"fit, {len(list(image_files(AERIAL)))} images: {seconds:.0f} s, a file of {size:.0f} MB")


def memory(scratch: Path) -> None:
    """Resident memory as the rows come. A low resolution makes many queries quick."""
    fitted(TILES, resolution=56).save(scratch / "model")
    words = [SHOTLAB, "predict", "--model", scratch / "model", *[TILES] * 52]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        for row, _ in enumerate(process.stdout):
            if row in (200, 1000, 5000):
                print(
                    f"After {row} queries: {psutil.Process(process.pid).memory_info().rss >> 20} MB"
                )


def onnx(scratch: Path) -> None:
    fitted(TILES, false_rejects=0.1).save(model := scratch / "model")
    subprocess.run([SHOTLAB, "export", model], check=True)
    table = subprocess.check_output([SHOTLAB, "predict", "--model", model, TILES], text=True)
    session = onnxruntime.InferenceSession(scratch / "model.onnx")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    same = []
    for row in csv.DictReader(table.splitlines()):
        (label,) = session.run(["label"], {"images": np.array(Image.open(row["path"]))[None]})
        same.append(classes[label[0]] == row["label"])
    print(f"ONNX Runtime agrees with predict on {sum(same)} of {len(same)} images")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {part.__name__: part for part in (predict, fit, memory, onnx)}[sys.argv[1]](Path(folder))
