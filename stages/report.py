"""Write the report from the stored scores and records. Nothing is trained or scored."""

import argparse
import os
from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.run.failures import plain_errors
from shotlab.report import tables
from shotlab.report.build import Report


def main(params: Path, *, headline: bool) -> None:
    lab = (report := Report(load_plan(params))).lab
    if not (report.results.scores or report.results.stale):
        raise ShotlabError(f"results/{lab.profile} has no scores. Run `dvc repro` first.")
    folder, by_dvc = Path("reports", lab.profile), "DVC_STAGE" in os.environ
    if not headline:
        report.write(folder)
        if by_dvc:
            track(report, folder)
    if headline or by_dvc:
        print(*report.headlines(), sep="\n\n", end="\n\n")
    elif left_out := report.results.left_out():
        print("Left out, since they are out of date:", *left_out, sep="\n")
    print(f"The report is in {folder / 'README.md'}")


def track(report: Report, folder: Path) -> None:
    """Log the report as a run, and bring MLflow up to date with the profile's results."""
    from shotlab.pipeline.run.work import run_tags
    from shotlab.pipeline.tracking.live import LiveRun
    from shotlab.pipeline.tracking.sync import sync

    with LiveRun(report.lab.profile, "report", run_tags("report", report.lab)) as run:
        run.log_params(report.lab.values)
        for dataset, fingerprint in tables.fingerprints(report.results).items():
            run.log_dataset(dataset, fingerprint)
        run.log_metrics(report.checked())
        run.log_folder(folder)
    sync([report.lab.profile])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", type=Path, default=Path("params.yaml"))
    parser.add_argument("--headline", action="store_true", help="only print the headline tables")
    with plain_errors():
        main(**vars(parser.parse_args()))
