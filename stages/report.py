"""Write the report from the stored scores and records. Nothing is trained or scored."""

import argparse
from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.pipeline.config.checks import load_plan
from shotlab.pipeline.run import provenance
from shotlab.pipeline.run.failures import plain_errors
from shotlab.pipeline.run.work import run_tags
from shotlab.pipeline.tracking.run import Run
from shotlab.report import tables
from shotlab.report.build import Report


def main(params: Path, *, headline: bool) -> None:
    lab = (report := Report(load_plan(params))).lab
    if not any(results.scores for results in report.all):
        raise ShotlabError(f"results/{lab.profile} has no scores. Run `dvc repro` first.")
    folder = Path("reports", lab.profile)
    if headline:
        print(*report.headlines(), sep="\n\n")
    else:
        with Run(lab.profile, "report", run_tags("report", lab, provenance.commit())) as run:
            run.log_params(lab.values)
            used = {k: v for results in report.all for k, v in tables.fingerprints(results).items()}
            for dataset, fingerprint in used.items():
                run.log_dataset(dataset, fingerprint)
            run.log_metrics(report.checked())
            report.write(folder)
            run.log_folder(folder)
    print(f"The report is in {folder / 'README.md'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", type=Path, default=Path("params.yaml"))
    parser.add_argument("--headline", action="store_true", help="only print the headline tables")
    with plain_errors():
        main(**vars(parser.parse_args()))
