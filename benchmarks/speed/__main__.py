"""`python -m benchmarks.speed [NAME…]`, from the project's root, on an idle machine."""

import sys
import warnings
from importlib import import_module

import torch
from tabulate import tabulate

from benchmarks.speed.setting import HARDWARE, Row
from shotlab.core.memory import keep_freed_memory
from shotlab.pipeline.run.provenance import processor

NAMES = ["svm", "pretraining", "member", "search", "evaluation", "maml", "commands", "growth"]


def cells(row: Row) -> list[str]:
    ours = [row.work, row.beside, f"{1000 * row.ours:,.1f}"]
    if row.theirs is None:
        return [*ours, "not installed", ""]
    return [*ours, f"{1000 * row.theirs:,.1f}", f"{row.theirs / row.ours:.2f}×"]


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(NAMES)}.")
    warnings.filterwarnings("ignore", module="qpth")
    keep_freed_memory()  # As the stages do. The baselines share the process, and so the setting.
    torch.manual_seed(0)
    found = [row for name in names for row in import_module(f"benchmarks.speed.{name}").rows()]
    header = ["Work", "Beside", "Ours (ms)", "Theirs (ms)", "Ratio"]
    table = [cells(row) for row in found if isinstance(row, Row)]
    precision = "bfloat16" if HARDWARE.bfloat16 else "float32"
    print(f"{processor()}, {precision}, torch {torch.__version__}\n")
    print(tabulate(table, header, "pipe", disable_numparse=True), end="\n\n")
    print("\n".join(f"- {row}" for row in found if isinstance(row, str)))


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
