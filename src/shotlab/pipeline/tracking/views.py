"""What MLflow should show for each file in results/, as plain values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shotlab.core.storage import read_json
from shotlab.pipeline.tracking.writer import Point

Record = Mapping[str, Any]


@dataclass(frozen=True)
class View:
    """The content of one run. Each of `children` is keyed by the tag that tells it apart."""

    name: str
    tags: dict[str, str]
    params: Mapping[str, Any]
    points: list[Point]
    seconds: float = 0.0
    children: dict[tuple[str, str], "View"] = field(default_factory=dict)


def read_record(path: Path) -> Record | None:
    """The stage's record at `path`, or None for any other JSON file."""
    content = json.loads(path.read_bytes())
    is_record = isinstance(content, dict) and content.get("format") == "shotlab/record"
    return read_json(path, "record") if is_record else None


def stage_view(path: Path, record: Record) -> View:
    """The run of the stage that wrote `record`, with one child for each model or trial."""
    tags = _place(path) | {"stage": record["stage"], "method": path.stem} | record.get("tags", {})
    tags |= {"fingerprint": record["fingerprint"], "mlflow.source.git.commit": record["commit"]}
    words = [record["stage"], path.stem if path.stem not in record["stage"] else "", tags["dataset"]]
    words += [f"seed {tags['seed']}"] if "seed" in tags else []
    name = record.get("title") or " ".join(filter(None, words))
    params, points = dict(record["params"]), _points(record)
    children = {
        ("model", model): View(
            f"{name} {model}", tags | {"model": model}, params.get(model, {}), _points(details)
        )
        for model, details in record.get("models", {}).items()
    }
    for trial in record.get("trials", []):
        number, state = str(trial["number"]), trial["state"]
        marks = {"trial": number} | ({} if state == "complete" else {state: "true"})
        score = [{f"best_{score_name(record)}": trial["score"]}] if state == "complete" else []
        children["trial", number] = View(
            f"{name} trial {number}", tags | marks, trial["values"], list(score)
        )
        if trial["number"] == record["winner"]:
            params["winner"], points = trial["values"], [*points, *score]
    study = {"study": record["study"]} if "study" in record else {}
    return View(name, tags | study, params, points, record["seconds"], children)


def score_name(study: Record) -> str:
    """The metric that a study's trials were scored by."""
    return study.get("score", "score")


def _points(details: Record) -> list[Point]:
    """A training's curve, then its final metrics and checks."""
    best = {f"best_{name}": v for name, v in details.get("best", {}).items() if "train" not in name}
    checks = {f"check_{name}": value for name, value in details.get("checks", {}).items()}
    return [*details.get("curve", []), details.get("metrics", best), checks]


def _place(path: Path) -> dict[str, str]:
    """The tags that results/PROFILE/[BRANCH/]DATASET/[seed-N/]… gives."""
    _, profile, *folders = path.parent.parts
    for dataset, folder in zip(folders, folders[1:], strict=False):
        if folder.startswith("seed-"):
            return {"profile": profile, "dataset": dataset, "seed": folder.removeprefix("seed-")}
    named = [folder for folder in folders if folder != "tune"]
    return {"profile": profile, "dataset": named[-1] if named else ""}
