"""What every stage does around its own work: a scratch folder, an MLflow run, a record."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shotlab.core.hashing import content_digest, digest
from shotlab.core.lab import Lab
from shotlab.core.storage import write_json, write_text
from shotlab.errors import ShotlabError
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run import provenance
from shotlab.pipeline.run.scratch import scratch
from shotlab.pipeline.settings import file_states, own_digest
from shotlab.pipeline.tracking.live import LiveRun
from shotlab.training.device import Hardware


@dataclass
class Work:
    """A stage under way, with a scratch `folder` that is tied to its parameters, code and inputs.

    The stage fills in `details` for the report, and its final validation `metrics`. It sets
    `seconds` to the time that the work took, counting what it took over from an earlier attempt.
    """

    folder: Path
    mlflow: LiveRun
    fingerprint: str
    details: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0


@contextmanager
def working(
    stage: Stage, params: Mapping[str, Any], fingerprint: str = "", hardware: Hardware | None = None
) -> Iterator[Work]:
    """Track the block as one MLflow run, and on success write the stage's record and metrics."""
    team, machine = (hardware or Hardware()).team, hardware.described() if hardware else {}
    inputs = content_digest(stage.inputs) if stage.run else ""
    shared = digest(stage.address, params, code_state(stage), inputs)
    if team.broadcast(shared.encode()) != shared.encode():
        raise ShotlabError(
            f"{stage.title}: this host's parameters, code or inputs are not the first host's.\n"
            "Give all the same commit and the same data."
        )
    lab, own_files = stage.lab, own_digest(stage)
    tags = run_tags(stage.script, lab) | {"stage": stage.name, "dataset": stage.dataset}
    tags["seed"] = str(lab.seeds[0] if stage.seed is None else stage.seed)
    tags["method"] = stage.variant or stage.label
    with (
        scratch(digest(shared, machine, team.rank)) as folder,
        LiveRun.off()
        if team.rank
        else LiveRun(lab.profile, stage.title, tags, folder / "run-id") as mlflow,
    ):
        mlflow.log_params(params)
        if fingerprint:
            mlflow.log_dataset(stage.dataset, fingerprint)
        yield (work := Work(folder, mlflow, fingerprint))
        checks = {f"check_{name}": v for name, v in work.details.get("checks", {}).items()}
        metrics = {name: float(f"{value:.5g}") for name, value in work.metrics.items()}
        # In MLflow each method, and each of several models, has a run of its own for its metrics.
        own = {} if stage.scorings or (stage.run and stage.run.several) else metrics
        mlflow.log_metrics(own | checks)
        if not team.writes:
            return
        for file in stage.outputs.get("metrics", ()):
            write_text(file, json.dumps(metrics, indent=2) + "\n")
        record = {
            "stage": stage.name,
            "title": stage.title,
            "tags": tags,
            "params": params,
            "own_files": own_files,
            "fingerprint": work.fingerprint,
            "commit": tags["mlflow.source.git.commit"],
            "mlflow_run": mlflow.id,
            "machine": provenance.machine() | machine,
            "seconds": round(max(provenance.seconds_running(), work.seconds), 1),
            "peak_memory_mb": provenance.peak_memory_mb(),
            "metrics": own,
        }
        write_json(stage.record, "record", record | work.details)


def code_state(stage: Stage) -> str:
    """A digest of the code that it depends on, and of a user's files that it reads."""
    return digest(content_digest(stage.code), file_states(stage))


def run_tags(script: str, lab: Lab) -> dict[str, str]:
    return {
        "stage": script,
        "profile": lab.profile,
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
        "mlflow.source.git.commit": provenance.commit(),
        "mlflow.source.name": f"stages/{script}.py",
        "mlflow.source.type": "LOCAL",
    }
