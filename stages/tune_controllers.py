"""Choose the controllers' rate with an Optuna study."""

from shotlab.metadapt.controllers.job import ControllerJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.on_stem import StemStage
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.tuning.stage import tune


def main(stage: Stage) -> None:
    training = StemStage(stage)
    source = stage.layout.model("search", training.seed)
    searched = SearchedNetwork.load(source)
    tune(
        training,
        stage.project.tune_controllers,
        stage.project.controllers,
        lambda params: ControllerJob(training.features, searched, params, training.seed),
        inputs=[source],
    )


if __name__ == "__main__":
    run_stage(main, "trials")
