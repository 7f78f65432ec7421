"""Compiling the C++ beside this file, for this processor and one width."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from shotlab.errors import ShotlabError

FLAGS = "-std=c++17 -O2 -march=native -ffp-contract=fast -fno-math-errno -fopenmp-simd"


@cache
def library(network: str, width: int) -> ctypes.CDLL:
    """It takes some seconds, once a process. No file is kept, so none can be out of date."""
    compiler = os.environ.get("CXX") or "c++"
    with tempfile.TemporaryDirectory() as folder:
        made = str(Path(folder, "network.so"))
        source = str(Path(__file__).with_name(f"{network}.cpp"))
        options = [*FLAGS.split(), f"-DWIDTH={width}", source, "-shared", "-fPIC", "-o", made]
        try:
            subprocess.run([*shlex.split(compiler), *options], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            said = getattr(error, "stderr", b"").decode(errors="replace")[:500] or error
            raise ShotlabError(
                f"The meta-step could not be compiled with {compiler}: {said}\n"
                "Install GCC and name it in CXX, or set compiled to false in params.yaml."
            ) from None
        return ctypes.CDLL(made)
