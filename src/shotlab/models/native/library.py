"""Compiling C++ for this processor and one width, and running it on several threads."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch

from shotlab.errors import ShotlabError

T = TypeVar("T")

FLAGS = "-std=c++17 -O2 -march=native -ffp-contract=fast -fno-math-errno -fopenmp-simd"


@cache
def library(source: Path, width: int) -> ctypes.CDLL:
    """It takes some seconds, once a process. No file is kept, so none can be out of date."""
    compiler = os.environ.get("CXX") or "c++"
    # Windows cannot delete a library that is loaded.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        made = str(Path(folder, "network.so"))
        options = [*FLAGS.split(), f"-DWIDTH={width}", f"-I{Path(__file__).parent}", str(source)]
        options += ["-shared", "-fPIC", "-o", made]
        try:
            subprocess.run([*shlex.split(compiler), *options], check=True, capture_output=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            said = getattr(error, "stderr", b"").decode(errors="replace")[:500] or error
            raise ShotlabError(
                f"{source.name} could not be compiled with {compiler}: {said}\n"
                "Install GCC and name it in CXX, or set compiled to false in the parameters."
            ) from None
        try:
            return ctypes.CDLL(made)
        except OSError as error:
            raise ShotlabError(
                f"{source.name} was compiled with {compiler}, but cannot be loaded: {error}\n"
                "Set TMPDIR to a folder that programs may run from, name a compiler for this "
                "Python's system in CXX, or set compiled to false in the parameters."
            ) from None


def shared_out(count: int, work: Callable[[int, int], T]) -> list[T]:
    """`work(first, end)` for parts of `range(count)`, one part on each of torch's threads."""
    threads = min(count, torch.get_num_threads())
    ends = [count * thread // threads for thread in range(threads + 1)]
    return [*_pool(threads).map(work, ends, ends[1:])] if threads > 1 else [work(0, count)]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)
