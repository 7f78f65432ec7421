"""What every frozen model is to a classifier, and to the block on top of it."""

import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from torch import nn

from shotlab.errors import ShotlabError

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
# Transformers 5 saves a model that also reads text with this file, in the preprocessor's place.
PROCESSOR = "processor_config.json"
# Our own, beside a Hub model's files: its revision, and how it was run.
NOTE = "shotlab_encoder.json"
FILES = (CONFIG, WEIGHTS, PREPROCESSOR, PROCESSOR, NOTE)
RESOLUTIONS = range(16, 1121)


class Encoder(nn.Module):
    """Maps (images, resolution, resolution, RGB), from 0 to 255, to (images, features).

    `files` holds the bytes that it was built from. Those are stored unchanged, since
    the names inside a state dict vary between releases of the libraries that build models.
    """

    # How many images it takes to show its layers' shapes. Not every model takes an empty batch.
    probe_images = 1

    def __init__(self, name: str, resolution: int, files: Mapping[str, Path]) -> None:
        super().__init__()
        self.name, self.resolution = name, resolution
        self.files = {file: np.fromfile(path, np.uint8) for file, path in files.items()}

    def packed(self) -> dict[str, np.ndarray]:
        return {f"encoder/{name}": content for name, content in self.files.items()}


@contextmanager
def unpacked(arrays: dict[str, np.ndarray]) -> Iterator[Path | None]:
    """Move what `Encoder.packed` gave out of `arrays`, into a folder. None if there is nothing."""
    files = {name: arrays.pop(f"encoder/{name}") for name in FILES if f"encoder/{name}" in arrays}
    if not files:
        yield None
        return
    # An empty note marks a file from before there were notes.
    files.setdefault(NOTE, np.frombuffer(b"{}", np.uint8))
    with ExitStack() as stack:
        try:
            # Windows cannot delete weights that are still mapped.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            for name, content in files.items():
                Path(folder, name).write_bytes(content.data)
        except OSError as error:
            megabytes = math.ceil(sum(map(len, files.values())) / 1e6)
            raise ShotlabError(
                f"Loading this model needs {megabytes} MB in the temporary folder, which did not "
                f"take them ({error.strerror}).\nFree some space in "
                f"{tempfile.tempdir or 'that folder'}, or set TMPDIR to a folder that has room."
            ) from None
        yield Path(folder)


def check_resolution(resolution: int | None) -> None:
    if resolution is not None and resolution not in RESOLUTIONS:
        low, high = RESOLUTIONS[0], RESOLUTIONS[-1]
        raise ShotlabError(f"The resolution is {resolution}. Give {low} to {high} pixels.")


def check_whole_patches(name: str, resolution: int, patch: int) -> None:
    if rest := resolution % patch:
        lower = max(resolution - rest, patch)
        raise ShotlabError(
            f"{name} reads patches of {patch} pixels, so at a resolution of {resolution} it "
            f"would drop the images' edges. Use {lower} or {lower + patch}."
        )
