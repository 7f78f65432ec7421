"""Write the report from the stored scores and records. Nothing is trained or scored."""

import argparse
from pathlib import Path

from shotlab.errors import ShotlabError
from shotlab.pipeline import provenance
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.failures import plain_errors
from shotlab.pipeline.stage import run_tags
from shotlab.pipeline.tracking import Run
from shotlab.report import best, budget, ranking, tables
from shotlab.report.bsmall import tables as sparse_tables
from shotlab.report.bsmall.results import SparseResults
from shotlab.report.results import Results


def main(params: Path, *, headline: bool) -> None:
    project = load_project(params)
    results, sparse = Results(project), SparseResults(project)
    if not (results.scores or sparse.scores):
        raise ShotlabError(f"results/{project.profile} has no scores. Run `dvc repro` first.")
    folder = Path("reports", project.profile)
    if headline and project.datasets[0] in project.own_data:
        print(f"\n{ranking.table(results, project.datasets[0])}\n".replace("`", " "))
    elif headline:
        ours = [best.headline(results)] if project.best else []
        for table in (*ours, tables.headline(results), sparse_tables.headline(sparse)):
            print(f"\n{table}".replace("`", " "))
        print("\nOn images, maml and bsmall are transductive: batch norm sees all the queries.")
        if results.synthetic or sparse.synthetic:
            print("The images are synthetic, so these figures say nothing about the papers.")
    else:
        from shotlab.report.build import build

        with Run(
            project.profile, "report", run_tags("report", project, provenance.commit())
        ) as run:
            run.log_params(project.model_dump())
            fingerprints = budget.fingerprints(sparse) | budget.fingerprints(results)
            for dataset, fingerprint in fingerprints.items():
                run.log_dataset(dataset, fingerprint)
            build(results, sparse, folder)
            run.log_folder(folder)
    print(f"The report is in {folder / 'README.md'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", type=Path, default=Path("params.yaml"))
    parser.add_argument("--headline", action="store_true", help="only print the headline table")
    with plain_errors():
        main(**vars(parser.parse_args()))
