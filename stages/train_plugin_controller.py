"""Train a plug-in controller."""

from shotlab.metadapt.controllers.inspection import adaptation_summary
from shotlab.pipeline.plugins.controllers import ControllerStage
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    training = ControllerStage(stage)
    params = training.written.changed(training.tuned("tune"))
    with training.working("train", {"plugin": params.model_dump()}) as work:
        training.train("train", job := training.job(params), work)
        work.details["adaptation"] = adaptation_summary(job)


if __name__ == "__main__":
    run_stage(main, "training")
