"""Train `best` on the training classes."""

from shotlab.best.job import BestJob
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage


def main(stage: Stage) -> None:
    training, params = TrainingStage(stage), stage.project.best[stage.dataset]
    with training.working("train", {"best": params.model_dump()}) as work:
        job = BestJob(training.images, training.validation, params, training.seed)
        training.train("train", job, work)


if __name__ == "__main__":
    run_stage(main, "training")
