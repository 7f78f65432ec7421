"""Join `best`'s networks, and fit their readout to the training classes."""

from shotlab.best.member.network import Member
from shotlab.best.network import ensemble_of
from shotlab.pipeline.names import READOUT, member_model
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import TrainingStage


def main(stage: Stage) -> None:
    training, params = TrainingStage(stage), stage.project.best[stage.dataset]
    paths = {
        name: stage.outputs.model(member_model(name), training.seed) for name in params.members
    }
    with training.working(READOUT, {"best": params.model_dump()}, [*paths.values()]) as work:
        members = {name: Member.load(path) for name, path in paths.items()}
        training.take(
            READOUT, ensemble_of(members, params, training.images, training.hardware), work
        )


if __name__ == "__main__":
    run_stage(main)
