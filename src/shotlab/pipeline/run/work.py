"""What every stage does around its own work: a scratch folder, an MLflow run, a record."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shotlab.core.code import code_digest
from shotlab.core.hashing import content_digest, digest
from shotlab.core.lab import Lab
from shotlab.core.step import Step
from shotlab.core.storage import write_json, write_text
from shotlab.errors import ShotlabError
from shotlab.pipeline.run import provenance
from shotlab.pipeline.run.scratch import scratch
from shotlab.pipeline.tracking.run import Run

if TYPE_CHECKING:
    from shotlab.training.device import Hardware


@dataclass
class Work:
    """A stage under way, with a scratch `folder` that is tied to its parameters, code and inputs.

    The stage fills in `details` for the report. It sets `seconds` to the time that the work
    took, counting what it took over from an earlier attempt.
    """

    folder: Path
    run: Run
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0

    def headline(self, step: Step, metrics: Mapping[str, float]) -> None:
        """Give final validation metrics to MLflow and to DVC."""
        self.run.log_metrics(metrics)
        rounded = {name: round(value, 3) for name, value in metrics.items()}
        write_text(step.outputs["metrics"][0], json.dumps(rounded, indent=2) + "\n")


@contextmanager
def working(
    step: Step,
    params: Mapping[str, Any],
    inputs: Sequence[Path] = (),
    hardware: "Hardware | None" = None,
) -> Iterator[Work]:
    """Track the block as one run, and on success write the step's record."""
    team, machine = (hardware.team, hardware.described()) if hardware else (None, {})
    shared = digest(step.title, params, code_digest(*step.modules), content_digest(inputs))
    if team and team.broadcast(shared.encode()) != shared.encode():
        raise ShotlabError(
            f"{step.title}: this host's parameters, code or inputs are not the first host's.\n"
            "Give all the same commit and the same data."
        )
    tags = run_tags(step.script, step.lab, commit := provenance.commit())
    tags |= {"stage": step.stage, "dataset": step.dataset, "seed": str(step.training_seed)}
    tags["method"] = step.name or step.artifact
    with (
        scratch(digest(shared, machine, team.rank if team else 0)) as folder,
        Run(step.lab.profile, step.title, tags, folder / "run-id") as run,
    ):
        run.log_params(params)
        if step.data is not step:
            run.log_dataset(step.dataset, step.fingerprint)
        yield (work := Work(folder, run))
        checks = work.details.get("checks", {})
        run.log_metrics({f"check_{name}": value for name, value in checks.items()})
        record = {
            "stage": step.stage,
            "params": params,
            "fingerprint": step.fingerprint,
            "commit": commit,
            "mlflow_run": run.id,
            "machine": {"processor": provenance.processor(), **machine},
            "seconds": round(max(provenance.seconds_running(), work.seconds), 1),
            "peak_memory_mb": provenance.peak_memory_mb(),
        }
        if step.record and (team is None or team.writes):
            write_json(step.record, "record", record | work.details)


def run_tags(script: str, lab: Lab, commit: str) -> dict[str, str]:
    return {
        "stage": script,
        "profile": lab.profile,
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
        "mlflow.source.git.commit": commit,
        "mlflow.source.name": f"stages/{script}.py",
        "mlflow.source.type": "LOCAL",
    }
