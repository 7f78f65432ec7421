"""Score MAML and B-SMALL on one data set, episode by episode."""

from shotlab.pipeline.bsmall.image_scoring import ImageScoring
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import describe


def main(stage: Stage) -> None:
    scoring = ImageScoring(stage)
    params = {"evaluate": stage.project.bsmall.evaluate.images.model_dump()}
    with stage.working("evaluate", params, machine=describe(scoring.hardware)) as work:
        scoring.score()
        scoring.finish(work)


if __name__ == "__main__":
    run_stage(main)
