"""Score MAML and B-SMALL on sinusoids, task by task."""

from shotlab.pipeline.bsmall.sinusoid_scoring import SinusoidScoring
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import describe


def main(stage: Stage) -> None:
    scoring = SinusoidScoring(stage)
    params = {"evaluate": stage.project.bsmall.evaluate.sinusoid.model_dump()}
    with stage.working("evaluate", params, machine=describe(scoring.hardware)) as work:
        work.details["pictures"] = scoring.score()
        scoring.finish(work)


if __name__ == "__main__":
    run_stage(main)
