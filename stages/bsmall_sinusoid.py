"""Meta-train MAML and B-SMALL on sinusoids, with the sweep of the KL's weight."""

from shotlab.bsmall.sinusoids import Sinusoids
from shotlab.pipeline.bsmall.training import float32_hardware, meta_training
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    bsmall, hardware = stage.project.bsmall, float32_hardware(stage)
    problem = Sinusoids(bsmall.sinusoid.training, hardware)
    with meta_training(stage, "sinusoid", bsmall.sinusoid.model_dump(), hardware) as training:
        for name, dropout in bsmall.sinusoid_models(stage.training_seed).items():
            training.train(name, problem, dropout)


if __name__ == "__main__":
    run_stage(main, "training")
