"""Search the adaptive block on the frozen stem. With a method, train that ablation instead."""

from shotlab.pipeline.on_stem import StemStage
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    StemStage(stage).search()


if __name__ == "__main__":
    run_stage(main, "training")
