"""Train a plug-in backbone, head or method."""

from shotlab.pipeline.plugins.networks import NetworkStage
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    training = NetworkStage(stage)
    params = training.written.changed(training.tuned("tune") if training.pretrained else {})
    with training.working("train", {"plugin": params.model_dump()}) as work:
        training.train("train", training.job(params), work)


if __name__ == "__main__":
    run_stage(main, "training")
