"""Stages that dvc.yaml holds and no listed method needs.

DVC reads dvc.yaml before any of our code runs, and has no conditions. So `check_params` notes
such stages, and each only writes placeholders for the outputs that DVC expects.
"""

import json
from pathlib import Path

from shotlab.core.hashing import file_digest
from shotlab.core.layout import SKIPPED
from shotlab.core.storage import write_text

# Unlike a record's, or DVC would find that in its cache, and bring it back for a needed stage.
PLACEHOLDERS = {".json": "{}\n", ".csv": "step\n"}


def plan_file(profile: str) -> Path:
    return Path("results", profile, "plan.json")


def note_unneeded(profile: str, stages: dict[str, list[str]]) -> None:
    """`stages` has each one's outputs, by DVC's name for it."""
    content = {"params": file_digest(Path("params.yaml")), "unneeded": stages}
    write_text(plan_file(profile), json.dumps(content, indent=1) + "\n")


def skip_if_unneeded(address: str) -> bool:
    if not (file := plan_file(address.partition("@")[2].partition("-")[0])).exists():
        return False
    plan = json.loads(file.read_bytes())
    if address not in plan["unneeded"] or plan["params"] != file_digest(Path("params.yaml")):
        return False
    for path in map(Path, plan["unneeded"][address]):
        if not path.suffix:
            path.mkdir(parents=True, exist_ok=True)
        elif path.parts[0] == "results":
            write_text(path, SKIPPED)
        else:
            write_text(path, PLACEHOLDERS.get(path.suffix, "skipped\n"))
    print("Skipped: no listed method needs it. `shotlab stages` drops a wholly unused stage.")
    return True
