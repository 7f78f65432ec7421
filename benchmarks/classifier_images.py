"""Writes one of the image sets of the classifier's benchmarks.

    python benchmarks/classifier_images.py NAME CLONE

makes data/raw/real/NAME, one folder a class, from a clone of the repository that SOURCES names.
Where the set outlines its defects, their masks go to data/raw/outlines/NAME. Four of the six
state no licence: measure on them, and pass none on.
"""

import io
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageDraw

SOURCES = {  # On GitHub.
    "steel": "siddhartamukherjee/NEU-DET-Steel-Surface-Defect-Detection",
    "tiles": "abin24/Magnetic-tile-defect-datasets.",
    "coffee": "esgario/lara2018",
    "aerial": "palewithout/RSSCN7",
    "letters": "brendenlake/omniglot",
    "cracks": "stoy95536/KolektorSDD_Yolov8_Datasets",
}
GOOD = {"cracks": "good", "tiles": "MT_Free", "coffee": "1_health"}
RAW = Path("data/raw")
# Good parts, and cracks, are taken up to the larger number.
A_CLASS, MOST = 40, 100
Content = Callable[[str], bytes]


def class_of(name: str, path: PurePosixPath, content: Content) -> str | None:
    """None for a file that is not part of the set."""
    match name, path.parts:
        case "steel", ("IMAGES", file):
            return file.rpartition("_")[0]
        # A tile is shot at up to six exposures, of which one is taken. Fray has too few tiles.
        case "tiles", (kind, *_) if path.match("exp4_*.jpg") and kind != "MT_Fray":
            return kind
        case "coffee", ("classification", "dataset", "symptom", "train", symptom, _):
            return symptom
        case "aerial", (*_, scene, _) if path.suffix == ".jpg":
            return scene
        case "letters", ("images_background_small1", "Korean", letter, _) if path.suffix == ".png":
            return letter if letter <= "character10" else None
        case "cracks", ("Datasets", "images", *_):
            return "crack" if polygons(path, content) else "good"
    return None


def polygons(path: PurePosixPath, content: Content) -> list[np.ndarray]:
    """The (corners, 2) of each crack, as shares of the width and the height."""
    lines = content(f"Datasets/labels/{path.parent.name}/{path.stem}.txt").decode().splitlines()
    return [np.array(line.split()[1:], float).reshape(-1, 2) for line in lines if line.strip()]


def outline(name: str, path: PurePosixPath, size: tuple[int, int], content: Content) -> Image.Image:
    if name == "tiles":
        return Image.open(io.BytesIO(content(str(path.with_suffix(".png"))))).convert("L")
    mask = Image.new("L", size)
    for corners in polygons(path, content):
        ImageDraw.Draw(mask).polygon((corners * size).ravel().tolist(), 255)
    return mask


def write_set(name: str, clone: str) -> None:
    def git(*words: str) -> bytes:
        return subprocess.check_output(["git", "-C", clone, *words])

    def committed(file: str) -> bytes:
        return git("show", f"HEAD:{file}")

    files, content = git("ls-tree", "-rz", "--name-only", "HEAD").decode().split("\0"), committed
    if name == "letters":
        archive = zipfile.ZipFile(io.BytesIO(committed("python/images_background_small1.zip")))
        files, content = archive.namelist(), archive.read
    classes = defaultdict(list)
    for file in sorted(files):
        if label := class_of(name, PurePosixPath(file), content):
            classes[label].append(file)
    for label, own in classes.items():
        (folder := RAW / "real" / name / label).mkdir(parents=True)
        count = MOST if label == GOOD.get(name) or name == "cracks" else A_CLASS
        for number, file in enumerate(np.random.default_rng(0).permutation(own)[:count]):
            image = Image.open(io.BytesIO(content(file))).convert("RGB")
            image.save(folder / f"{number:02}.png")
            if name in ("cracks", "tiles") and label != GOOD[name]:
                (masks := RAW / "outlines" / name / label).mkdir(parents=True, exist_ok=True)
                mask = outline(name, PurePosixPath(file), image.size, content)
                mask.save(masks / f"{number:02}.png")
        print(f"{folder}: {min(len(own), count)} images")


if __name__ == "__main__":
    write_set(*sys.argv[1:])
