"""The classifier's time and memory, and its ONNX file beside `predict`.

    python benchmarks/classifier_speed.py line | fit | precision | suggest | memory | onnx

Run the first two on an idle machine. They read the sets that classifier_images.py writes.
`line` needs the repository's history, and also writes its table to .work/classifier-speed.md.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import pandas as pd
import psutil
import torch
from classifier_images import RAW
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from shotlab.classifier import Classifier, image_files
from shotlab.classifier.layered.reader import Reader
from shotlab.cli import app
from shotlab.core.memory import keep_freed_memory
from shotlab.core.storage import write_text
from shotlab.inputs.images import read

SHOTLAB = Path(sys.executable).with_name("shotlab")
TILES, AERIAL = RAW / "real" / "tiles", RAW / "real" / "aerial"
SOURCE, EARLIER = Path(__file__).resolve().parents[1] / "src", "4a57fbc"
RECORD = Path(".work/classifier-speed.md")
STARTS, ROUNDS, A_ROUND, PILE = 3, 5, 12, 20_000


def first_five(images: Path) -> list[Path]:
    return [path for folder in sorted(images.iterdir()) for path in sorted(folder.iterdir())[:5]]


def fitted(images: Path, **options: object) -> Classifier:
    """To five images of each class."""
    paths = first_five(images)
    return Classifier(**options).fit(paths, [path.parent.name for path in paths])


def command(source: Path, *words: object) -> dict[str, object]:
    """The arguments of a process that runs the shotlab in that folder."""
    program = [sys.executable, "-c", "from shotlab.cli import main; main()", *map(str, words)]
    return {"args": program, "env": os.environ | {"PYTHONPATH": str(source)}, "text": True}


def earlier_source(scratch: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", SOURCE.parent, "archive", EARLIER, "src"])
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return scratch / "src"


def line(scratch: Path) -> None:
    """`predict` on standard input, one image at a time. The three processes take turns."""
    earlier, queries = earlier_source(scratch), list(image_files(TILES))[5::4][:A_ROUND]
    sources = {"`--fast`": SOURCE, "The default": SOURCE, f"The default of {EARLIER}": earlier}
    models = dict(zip(sources, (scratch / name for name in ("fast", "now", "then")), strict=True))
    fitted(TILES, fast=True).save(scratch / "fast")
    fitted(TILES).save(scratch / "now")
    table = "".join(f"{path.resolve()},{path.parent.name}\n" for path in first_five(TILES))
    (scratch / "tiles.csv").write_text(f"path,label\n{table}")
    words = command(earlier, "fit", scratch / "tiles.csv", "--output", scratch / "then")
    subprocess.run(**words, check=True, capture_output=True)

    def answer(process: subprocess.Popen, path: Path) -> str:
        print(path, file=process.stdin, flush=True)
        return process.stdout.readline()

    times, answers, running = defaultdict(list), {}, {}
    with ExitStack() as stack:
        for name in [*sources] * STARTS:
            words, started = (
                command(sources[name], "predict", "--model", models[name], "-"),
                time.perf_counter(),
            )
            process = subprocess.Popen(**words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            running[name] = stack.enter_context(process)
            process.stdout.readline()
            answer(process, queries[0])
            times[name, "First answer (s)"].append(time.perf_counter() - started)
            times[name, "Its CPU time (s)"].append(sum(psutil.Process(process.pid).cpu_times()[:2]))
        for name in [*sources] * ROUNDS:
            started = time.perf_counter()
            answers[name] = [answer(running[name], path) for path in queries]
            times[name, "An image (ms)"].append(
                1000 * (time.perf_counter() - started) / len(queries)
            )
    medians = pd.Series({key: np.median(own) for key, own in times.items()}).unstack(sort=False)
    _, now, then = answers.values()
    same = sum(map(str.__eq__, now, then))
    record = medians.to_markdown(floatfmt=".1f")
    record += f"\n\nThe two defaults write the same row for {same} of {len(now)}.\n"
    write_text(RECORD, record)
    print(record)


def precision(scratch: Path) -> None:
    """The fast model's CPU time an image, and the labels that each way keeps."""
    classifier, paths = fitted(TILES, fast=True), list(image_files(TILES))[::2]
    network = classifier._fitted()
    images = [read(path, network.resolution)[None] for path in paths[: 4 * A_ROUND]]
    classifier.export(whole := scratch / "float32.onnx")
    quantize_dynamic(whole, small := scratch / "int8.onnx", weight_type=QuantType.QUInt8)

    @torch.no_grad()
    def in_torch(image: np.ndarray, low: bool) -> int:
        with torch.autocast("cpu", torch.bfloat16, enabled=low):
            return int(network(torch.tensor(image))[0].argmax())

    ways = {"float32": partial(in_torch, low=False), "bfloat16": partial(in_torch, low=True)}
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = torch.get_num_threads()
    for path in (whole, small):
        run = onnxruntime.InferenceSession(path, options).run
        ways[path.name] = lambda image, run=run: int(run(["label"], {"images": image})[0][0])
    expected = list(map(ways["float32"], images))
    for name, way in ways.items():
        way(images[0])
        started = time.process_time()
        same = sum(way(image) == label for image, label in zip(images, expected, strict=True))
        each = 1000 * (time.process_time() - started) / len(images)
        print(f"{name}: {each:.0f} ms, and the same label for {same} of {len(images)}")


def suggest(scratch: Path) -> None:
    """The peak memory of `suggest` with the default models, in this process.

    They read the first batch alone. The others get its features with noise, which spares an hour.
    """
    (pile := scratch / "pile").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(PILE, 8, 8, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(pile / f"{number}.bmp")
    forward, first = Reader.forward, []

    def repeated(reader: Reader, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        first[:] = first or forward(reader, images)
        features, patches = (one[: len(images)] for one in first)
        return features * (0.5 + torch.rand_like(features)), patches

    with patch.object(Reader, "forward", repeated):
        words = ["suggest", pile, "--count", 100, "--output", scratch / "suggested.csv"]
        app(list(map(str, words)), standalone_mode=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"suggest, {PILE} images: {peak:.1f} GB at most")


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


PARTS = line, fit, precision, suggest, memory, onnx

if __name__ == "__main__":
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        {part.__name__: part for part in PARTS}[sys.argv[1]](Path(folder))
