"""What every stage does around its own work: parameters, a scratch folder, a run, a record."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import ShotlabError
from shotlab.hashing import digest, file_digest
from shotlab.pipeline import history, provenance
from shotlab.pipeline.layout import Layout
from shotlab.pipeline.names import BEST, SINUSOID
from shotlab.pipeline.params import Project
from shotlab.pipeline.scratch import scratch
from shotlab.pipeline.tracking import Run
from shotlab.storage import write_json, write_text

if TYPE_CHECKING:
    from shotlab.training.team import Team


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

    def headline(self, path: Path, metrics: Mapping[str, float]) -> None:
        """Give final validation metrics to MLflow and to DVC."""
        self.run.log_metrics(metrics)
        rounded = {name: round(value, 3) for name, value in metrics.items()}
        write_text(path, json.dumps(rounded, indent=2) + "\n")


@dataclass(frozen=True)
class Stage:
    """`code` is a digest of the code as it was when the process started."""

    script: Path
    code: str
    project: Project
    dataset: str
    seed: int | None = None
    method: str | None = None
    branch: str = ""
    member: str = ""
    team: "Team | None" = None

    @property
    def layout(self) -> Layout:
        return Layout(self.project.profile, self.dataset, self.branch)

    @property
    def outputs(self) -> Layout:
        return self._apart or self.layout

    @property
    def _apart(self) -> Layout | None:
        return None if self.branch else self.project.branch_of(self.dataset, self.method)

    @property
    def plugin(self) -> str:
        if not (self.method and self._plugin_kind):
            raise ShotlabError(f"{self.method} is not among plugins in params.yaml.")
        return self.method

    @property
    def _plugin_kind(self) -> str | None:
        return None if self.branch else self.project.plugins.kind(self.method)

    @property
    def name(self) -> str:
        """As in dvc.yaml, where stages share a script, as `bsmall_download` and `head_tune` do."""
        stem = self.script.stem
        if self._plugin_kind:
            return f"{self._plugin_kind}_{stem.partition('_')[0]}"
        if self._apart and stem == "evaluate":
            return f"{stem}_{self.method}"
        return f"{self.branch}_{stem}" if self.branch and stem == "download" else stem

    @property
    def fingerprint(self) -> str:
        if self.dataset == SINUSOID:
            from shotlab.bsmall.sinusoids import FINGERPRINT

            return FINGERPRINT
        return saved_fingerprint(self.layout.split("train"))

    @property
    def training_seed(self) -> int:
        """Stages that all seeds share work with the first."""
        return self.project.seeds[0] if self.seed is None else self.seed

    @property
    def title(self) -> str:
        seed = None if self.seed is None else f"seed {self.seed}"
        method = self.member if BEST in self.name else self.method
        return " ".join(filter(None, [self.name, self.dataset, method, seed]))

    @contextmanager
    def working(
        self,
        name: str,
        params: Mapping[str, Any],
        inputs: Sequence[Path] = (),
        machine: Mapping[str, Any] | None = None,
    ) -> Iterator[Work]:
        """Track the block as one run, and on success write the record called `name`."""
        shared = digest(self.title, params, self.code, [file_digest(path) for path in inputs])
        if self.team and self.team.leaders(shared.encode()) != shared.encode():
            raise ShotlabError(
                f"{self.title}: this host's parameters, code or inputs are not the first host's.\n"
                "Give all the same commit and the same data."
            )
        key = digest(shared, machine, self.team.rank if self.team else 0)
        commit = provenance.commit()
        tags = run_tags(self.script.stem, self.project, commit) | {"dataset": self.dataset}
        tags |= {
            "stage": self.name,
            "method": str(self.method) if self._apart else name,
            "seed": str(self.training_seed),
        }
        with (
            scratch(key) as folder,
            Run(self.project.profile, self.title, tags, folder / "run-id") as run,
        ):
            work = Work(folder, run)
            run.log_params(params)
            if self.script.stem != "download":
                run.log_dataset(self.dataset, self.fingerprint)
            yield work
            record = {
                "stage": self.name,
                "params": params,
                "fingerprint": self.fingerprint,
                "commit": commit,
                "mlflow_run": run.id,
                "machine": {"processor": provenance.processor(), **(machine or {})},
                "seconds": round(max(provenance.seconds_running(), work.seconds), 1),
                "peak_memory_mb": provenance.peak_memory_mb(),
            }
            if self.team is None or self.team.writes:
                write_json(
                    path := self.outputs.record(name, self.seed), "record", record | work.details
                )
                if name == "evaluate":
                    history.keep_scores(path)


def run_tags(stage: str, project: Project, commit: str) -> dict[str, str]:
    return {
        "stage": stage,
        "profile": project.profile,
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
        "mlflow.source.git.commit": commit,
        "mlflow.source.name": f"stages/{stage}.py",
        "mlflow.source.type": "LOCAL",
    }
