"""Train a ResNet-12 on the training classes, or take the network that `pretrain.stem` names."""

from shotlab.pipeline.layout import shared_root
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage
from shotlab.pretraining.given import given_network
from shotlab.pretraining.job import PretrainJob


def main(stage: Stage) -> None:
    training = TrainingStage(stage)
    params = stage.project.pretrain_on(stage.dataset)
    with training.working("pretrain", {"pretrain": params.model_dump()}) as work:
        if params.stem:
            training.take("pretrain", given_network(params, training.size, shared_root()), work)
        else:
            job = PretrainJob(training.images, training.validation, params, training.seed)
            training.train("pretrain", job, work)


if __name__ == "__main__":
    run_stage(main, "training")
