"""Arrays that may be larger than memory."""

import math
import os
import tempfile
from collections.abc import Sequence

import numpy as np
import psutil
from numpy.typing import DTypeLike

SHARE_OF_MEMORY = 0.25


def allocate(shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """Empty. A large one is mapped from a temporary file, which goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= SHARE_OF_MEMORY * psutil.virtual_memory().available:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # Or a full disk would show as a bus error.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.memmap(file, dtype, "r+", shape=tuple(shape))
