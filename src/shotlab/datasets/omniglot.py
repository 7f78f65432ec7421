"""Omniglot (Lake et al., 2015), with each character at four rotations as four classes.

The split is Vinyals et al.'s (2016), as Snell et al.'s code lists it.
"""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from shotlab.datasets.dataset import Dataset, resized
from shotlab.datasets.download import Remote, damaged, download
from shotlab.inputs.files import files_under
from shotlab.inputs.images import read_plain

DRAWINGS = 20
# The number of each alphabet's last character. Gurmukhi's first 41 train, and its last four test.
ALPHABETS = {
    "train": {
        "Alphabet_of_the_Magi": 20, "Angelic": 20, "Anglo-Saxon_Futhorc": 29, "Arcadian": 26,
        "Asomtavruli_(Georgian)": 40, "Atemayar_Qelisayer": 26, "Atlantean": 26, "Aurek-Besh": 26,
        "Avesta": 26, "Balinese": 24, "Blackfoot_(Canadian_Aboriginal_Syllabics)": 14,
        "Braille": 26, "Burmese_(Myanmar)": 34, "Cyrillic": 33, "Futurama": 26, "Ge_ez": 26,
        "Glagolitic": 45, "Grantha": 43, "Greek": 24, "Gujarati": 48, "Gurmukhi": 41,
        "Inuktitut_(Canadian_Aboriginal_Syllabics)": 16, "Japanese_(hiragana)": 52,
        "Japanese_(katakana)": 47, "Korean": 40, "Latin": 26, "Malay_(Jawi_-_Arabic)": 40,
        "N_Ko": 33, "Ojibwe_(Canadian_Aboriginal_Syllabics)": 14, "Sanskrit": 42,
        "Syriac_(Estrangelo)": 23, "Tagalog": 17, "Tifinagh": 55,
    },
    "val": {
        "Armenian": 41, "Bengali": 46, "Early_Aramaic": 22, "Hebrew": 22,
        "Mkhedruli_(Georgian)": 41,
    },
    "test": {
        "Gurmukhi": 45, "Kannada": 41, "Keble": 26, "Malayalam": 47, "Manipuri": 40,
        "Mongolian": 30, "Old_Church_Slavonic_(Cyrillic)": 45, "Oriya": 46, "Sylheti": 28,
        "Syriac_(Serto)": 23, "Tengwar": 25, "Tibetan": 42, "ULOG": 26,
    },
}  # fmt: skip


def class_names(split: str) -> list[str]:
    return [
        f"{alphabet}/character{number:02}/rot{angle:03}"
        for alphabet, last in ALPHABETS[split].items()
        for number in range(1 + (split != "train") * ALPHABETS["train"].get(alphabet, 0), last + 1)
        for angle in (0, 90, 180, 270)
    ]


def remotes() -> list[Remote]:
    """The archives that torchvision downloads, with their checksums."""
    from torchvision.datasets import Omniglot

    return [
        Remote(f"{name}.zip", f"{Omniglot.download_url_prefix}/{name}.zip", md5)
        for name, md5 in Omniglot.zips_md5.items()
    ]


def read(folder: Path, names: Collection[str], size: int) -> dict[str, list[np.ndarray]]:
    """Read the unpacked archives or the archives in `folder`, or else download them."""
    characters = {name.rpartition("/")[0] for name in names}
    # By file name, so that a second copy, such as a "small" set beside the whole, adds nothing.
    drawings: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for path, content in _files(folder):
        if (character := "/".join(path.parts[-3:-1])) in characters:
            drawings[character][path.name] = _ink(path, content, size)
    return {
        name: [np.rot90(ink, int(angle) // 90) for ink in drawings[character].values()]
        for name in names
        for character, _, angle in [name.rpartition("/rot")]
    }


def _files(folder: Path) -> Iterator[tuple[Path, bytes]]:
    files = list(files_under(folder))
    if unpacked := [
        p for p in files if p.suffix == ".png" and p.parent.name.startswith("character")
    ]:
        yield from ((path, path.read_bytes()) for path in unpacked)
        return
    named = {path.name: path for path in files}
    for remote in remotes():
        path = named.get(remote.name) or download(remote, folder)
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.namelist():
                    if member.endswith(".png") and "/." not in member:
                        yield path / member, archive.read(member)
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise damaged(path, error) from None


def _ink(path: Path, content: bytes, size: int) -> np.ndarray:
    """(size, size, RGB) bytes. White on black, so that padding with zeros adds only paper."""
    grey = read_plain(np.frombuffer(content, np.uint8), "L", path)
    return resized(255 - grey, size)[..., None].repeat(3, 2)


OMNIGLOT = Dataset({split: class_names(split) for split in ALPHABETS}, DRAWINGS, read, "omniglot")
