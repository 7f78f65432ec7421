"""Choose the search's rates with an Optuna study. More processes may run this to share it."""

from shotlab.metadapt.search.job import SearchJob
from shotlab.pipeline.on_stem import StemStage
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.tuning.stage import tune


def main(stage: Stage) -> None:
    training = StemStage(stage)
    tune(
        training,
        stage.project.tune,
        stage.project.search,
        lambda params: SearchJob(training.features, params, training.seed),
    )


if __name__ == "__main__":
    run_stage(main, "trials")
