"""Tune a recipe with a study. More processes may run the same command, to share its trials."""

from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run.start import in_processes, run_stage
from shotlab.pipeline.tuning.stage import tune


def main(stage: Stage) -> None:
    in_processes(tune, stage, "trials")


if __name__ == "__main__":
    run_stage(main)
