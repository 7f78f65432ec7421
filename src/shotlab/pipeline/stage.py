"""What every stage does around its own work: parameters, a scratch folder, a run, a record."""

import argparse
import gc
import inspect
import itertools
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shotlab.data.imageset import saved_fingerprint
from shotlab.errors import ShotlabError
from shotlab.hashing import digest, file_digest
from shotlab.memory import keep_freed_memory
from shotlab.pipeline import history, provenance
from shotlab.pipeline.checks import check_episodes, load_project
from shotlab.pipeline.layout import BSMALL, Layout, work_root
from shotlab.pipeline.names import SINUSOID, Dataset
from shotlab.pipeline.params import Project
from shotlab.pipeline.tracking import Run
from shotlab.storage import read_json, write_json, write_text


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
    dataset: Dataset
    seed: int | None = None
    method: str | None = None
    branch: str = ""

    @property
    def layout(self) -> Layout:
        return Layout(self.project.profile, self.dataset, self.branch)

    @property
    def name(self) -> str:
        """Both papers run download.py, and B-SMALL's use of it is `bsmall_download`."""
        stem = self.script.stem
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
        return " ".join(filter(None, [self.name, self.dataset, self.method, seed]))

    @contextmanager
    def working(
        self,
        name: str,
        params: Mapping[str, Any],
        inputs: Sequence[Path] = (),
        machine: Mapping[str, Any] | None = None,
    ) -> Iterator[Work]:
        """Track the block as one run, and on success write the record called `name`."""
        key = digest(self.title, params, machine, self.code, [file_digest(path) for path in inputs])
        commit = provenance.commit()
        tags = run_tags(self.script.stem, self.project, commit) | {"dataset": self.dataset}
        tags |= {"stage": self.name, "method": name, "seed": str(self.training_seed)}
        with (
            _scratch(key) as folder,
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
            write_json(self.layout.record(name, self.seed), "record", record | work.details)
            if name == "evaluate":
                history.keep_scores(self.layout.record(name, self.seed))


def run_tags(stage: str, project: Project, commit: str) -> dict[str, str]:
    return {
        "stage": stage,
        "profile": project.profile,
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
        "mlflow.source.git.commit": commit,
        "mlflow.source.name": f"stages/{stage}.py",
        "mlflow.source.type": "LOCAL",
    }


def run_stage(main: Callable[[Stage], None], argv: Sequence[str] | None = None) -> None:
    """Parse the command line, check all parameters, and run `main`."""
    script = Path(inspect.getfile(main))
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("dataset")
    parser.add_argument("seed", type=int, nargs="?")
    parser.add_argument("method", nargs="?")
    parser.add_argument("--branch", choices=[BSMALL], default="")
    arguments = parser.parse_args(argv)
    with plain_errors():
        project = load_project(Path("params.yaml"))
        listed = [*project.bsmall.datasets, SINUSOID] if arguments.branch else project.datasets
        if arguments.dataset not in listed:
            raise ShotlabError(f"{arguments.dataset} is not among datasets in params.yaml.")
        if script.stem != "download":
            _check_downloaded(project)
        keep_freed_memory()
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        main(Stage(script, provenance.code_digest(script), project, **vars(arguments)))


def _check_downloaded(project: Project) -> None:
    for branch, datasets in (("", project.datasets), (BSMALL, project.bsmall.datasets)):
        for dataset in datasets:
            if (record := Layout(project.profile, dataset, branch).record("download")).exists():
                check_episodes(project, dataset, read_json(record, "record")["counts"])


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show the library's log, and end on a user's error with its message alone."""
    logger, handler = logging.getLogger("shotlab"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except ShotlabError as error:
        sys.exit(f"\n{error}\n")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run the same command again to carry on.\n")
    finally:
        logger.removeHandler(handler)


@contextmanager
def _scratch(key: str) -> Iterator[Path]:
    """A folder that no other live process has. It outlasts a failure, for the next attempt."""
    for slot in itertools.count():
        folder = work_root() / "runs" / f"{key}-{slot}"
        try:
            held = FileLock(work_root() / "locks" / folder.name).acquire(blocking=False)
        except Timeout:
            continue
        with held:
            folder.mkdir(parents=True, exist_ok=True)
            yield folder
            shutil.rmtree(folder)
        return
