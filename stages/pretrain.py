"""Train a ResNet-12 on the training classes."""

from shotlab.pipeline.stage import Stage, run_stage
from shotlab.pipeline.training import TrainingStage
from shotlab.pretraining.job import PretrainJob


def main(stage: Stage) -> None:
    training = TrainingStage(stage)
    params = stage.project.pretrain_on(stage.dataset)
    with training.working("pretrain", {"pretrain": params.model_dump()}) as work:
        job = PretrainJob(training.images, training.validation, params, training.seed)
        training.train("pretrain", job, work)


if __name__ == "__main__":
    run_stage(main)
