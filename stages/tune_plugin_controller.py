"""Tune a plug-in controller, with as many trials as its counterpart has."""

from shotlab.pipeline.plugins.controllers import ControllerStage
from shotlab.pipeline.plugins.recipes import study_of
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.tuning.stage import tune


def main(stage: Stage) -> None:
    training = ControllerStage(stage)
    tune(training, study_of(stage.project, stage.plugin), training.written, training.job)


if __name__ == "__main__":
    run_stage(main, "trials")
