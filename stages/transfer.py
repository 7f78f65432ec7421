"""Train the block's weights on this data set, under the α that was found on the first."""

from shotlab.pipeline.layout import Layout
from shotlab.pipeline.on_stem import StemStage, searched_alpha
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    project = stage.project
    source = Layout(project.profile, project.datasets[0]).model("search", stage.training_seed)
    StemStage(stage).search(searched_alpha(source), inputs=[source])


if __name__ == "__main__":
    run_stage(main, "training")
