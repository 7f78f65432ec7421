"""What MLflow should show for each file in results/, as plain values."""

import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from shotlab.core.config import flattened
from shotlab.core.storage import read_json
from shotlab.errors import ShotlabError
from shotlab.pipeline.tracking.refusals import warn
from shotlab.pipeline.tracking.writer import Point

Record = Mapping[str, Any]

USUAL_WAY = 5


@dataclass(frozen=True)
class View:
    """The content of one run. Each of `children` is keyed by the tag that tells it apart.

    `study` is the record to draw a study's figure from.
    """

    name: str
    tags: dict[str, str]
    params: Mapping[str, Any]
    points: list[Point]
    seconds: float = 0.0
    children: dict[tuple[str, str], "View"] = field(default_factory=dict)
    study: Record | None = None


def read_record(path: Path) -> Record | None:
    """The stage's record at `path`, or None for any other JSON file."""
    content = json.loads(path.read_bytes())
    is_record = isinstance(content, dict) and content.get("format") == "shotlab/record"
    return read_json(path, "record") if is_record else None


@contextmanager
def or_skipped(path: Path) -> Iterator[None]:
    """Warn of a file that cannot be read, so that it does not hide the others."""
    try:
        yield
    except (ShotlabError, ValueError, KeyError, TypeError) as error:
        warn(f"{path} is not shown, because it cannot be read ({error}). Restore or delete it.")


def stage_view(path: Path, record: Record) -> View:
    """The run of the stage that wrote `record`, with one child for each model or trial."""
    tags = _place(path) | {"stage": record["stage"], "method": path.stem} | record.get("tags", {})
    tags |= {"fingerprint": record["fingerprint"], "mlflow.source.git.commit": record["commit"]}
    words = [
        record["stage"],
        path.stem if path.stem not in record["stage"] else "",
        tags["dataset"],
    ]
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
        score = (
            [{next(iter(record.get("metrics", {})), "best_score"): trial["score"]}]
            if state == "complete"
            else []
        )
        children["trial", number] = View(
            f"{name} trial {number}", tags | marks, trial["values"], list(score)
        )
        if trial["number"] == record["winner"]:
            params["winner"], points = trial["values"], [*points, *score]
    if record.get("trials"):
        tags["study"] = record["study"]
    study = record if "study" in tags else None
    return View(name, tags, params, points, record["seconds"], children, study)


def score_view(path: Path, scores: Record, origin: Record) -> View:
    """The run of one method, data set and seed: its validation scores, and all that led to them."""
    method, dataset, seed = scores["method"], scores["dataset"], str(scores["seed"])
    tags = {"profile": path.parts[1], "method": method, "dataset": dataset, "seed": seed}
    tags |= {
        "fingerprint": scores["fingerprint"],
        "transductive": str(scores["transductive"]).lower(),
    }
    tags["origin"] = "recorded" if "origin" in scores else "inferred"
    if origin["models"] and (scored := origin["models"][-1]).get("file"):
        tags |= {"model_file": scored["file"], "model_sha256": scored["sha256"]}

    # Where two trainings differ in a parameter of the same name, the earlier is named by its file.
    params = flattened({name: one for name, one in origin["params"].items() if one is not None})
    for model in reversed(origin["models"]):
        for name, value in flattened(model["params"]).items():
            if params.setdefault(name, value) != value:
                params[f"{_label(Path(model['record']), dataset)}/{name}"] = value

    metrics, way = {"parameters": scores["parameters"]}, params.get("evaluate.way", USUAL_WAY)
    for series in scores["series"]:
        if series["split"] == "val" and series["values"]:
            other_way = "" if series["way"] in (0, way) else f"{series['way']}way_"
            name = f"val_{series['metric']}_{other_way}{series['shot']}shot"
            metrics[name] = round(fmean(series["values"]), 4)
    return View(f"{method} {origin.get('place', dataset)} seed {seed}", tags, params, [metrics])


def inferred_origin(path: Path, method: str, records: Mapping[Path, Record]) -> Record:
    """What the records beside a score file tell, if the file does not name its own origin.

    That is the protocol, and the trainings that bear the name of the method or of its model.
    """
    folder = path.parents[1]
    protocol = records.get(folder / "evaluate.json", {}).get("params", {}).get("evaluate", {})
    own = {key: protocol.get(key, {}).get(method, {}) for key in ("learners", "heads")}
    names = (method, own["learners"].get("model"))
    models = [
        {"record": file.as_posix(), "params": record["params"]}
        for file, record in records.items()
        if file.parent == folder and file.stem.partition("-")[0] in names
    ]
    shared = {name: value for name, value in protocol.items() if not isinstance(value, dict)}
    settings = own["learners"] | own["heads"]
    return {"params": {"evaluate": shared, "method": settings}, "models": models}


def _label(record: Path, dataset: str) -> str:
    """The record's name, and its data set if that is not `dataset`."""
    trained_on = _place(record)["dataset"]
    return record.stem if trained_on == dataset else f"{trained_on}/{record.stem}"


def _points(details: Record) -> list[Point]:
    """A training's curve, then its final metrics and checks."""
    best = {f"best_{name}": v for name, v in details.get("best", {}).items() if "train" not in name}
    checks = {f"check_{name}": value for name, value in details.get("checks", {}).items()}
    return [*details.get("curve", []), details.get("metrics", best), checks]


def _place(path: Path) -> dict[str, str]:
    """The tags that results/PROFILE/[BRANCH/]DATASET/[seed-N/]… gives."""
    _, profile, *folders = path.parent.parts
    for dataset, folder in itertools.pairwise(folders):
        if folder.startswith("seed-"):
            return {"profile": profile, "dataset": dataset, "seed": folder.removeprefix("seed-")}
    named = [folder for folder in folders if folder != "tune"]
    return {"profile": profile, "dataset": named[-1] if named else ""}
