"""Train one of `best`'s networks on the training classes."""

from shotlab.best.member.job import MemberJob
from shotlab.hashing import derive_seed
from shotlab.pipeline.names import member_model
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage


def main(stage: Stage) -> None:
    training, params = TrainingStage(stage), stage.project.best_members[stage.member]
    name, seed = member_model(stage.member), derive_seed(training.seed, stage.member)
    with training.working(name, {"member": params.model_dump()}) as work:
        training.train(name, MemberJob(training.images, training.validation, params, seed), work)


if __name__ == "__main__":
    run_stage(main, "training")
