"""The code and the machine behind a result."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil

MODEL = ("cpu family", "model", "stepping")


def git(*arguments: str) -> bytes:
    """What the command prints, or nothing if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, check=False)
    return b"" if done.returncode else done.stdout


def commit() -> str:
    """HEAD, with `+changes` if the code differs from it."""
    head = git("rev-parse", "HEAD").decode().strip() or "none"
    changed = git("status", "--porcelain", "--", "src", "stages", "plugins")
    return head + ("+changes" if changed else "")


def machine() -> dict[str, str]:
    """The processor, and the instruction set that torch uses on it, which decides the rounding.

    A virtual machine may give only a brand as the name, so the family and model go with it.
    """
    import torch

    model = ", ".join(f"{key} {value}" for key in MODEL if (value := _cpu_info().get(key)))
    instructions = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return {"processor": processor(), "model": model, "instructions": instructions}


def processor() -> str:
    return f"{_cpu_info().get('model name') or platform.machine()}, {os.cpu_count()} cores"


def _cpu_info() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return {key.strip(): value.strip() for key, _, value in (one.partition(":") for one in lines)}


def seconds_running() -> float:
    return time.time() - psutil.Process().create_time()


def peak_memory_mb() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
