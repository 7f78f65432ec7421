"""Meta-train Conv-4 by MAML or B-SMALL, for each of the data set's settings."""

from shotlab.bsmall.classification import Classification
from shotlab.data.imageset import ImageSet
from shotlab.pipeline.bsmall.training import float32_hardware, meta_training
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    method, hardware = stage.method or "bsmall", float32_hardware(stage)
    settings = stage.project.bsmall.settings_on(stage.dataset)
    dropout = stage.project.bsmall.dropout.of(method)
    params = {setting.name: setting.model_dump() for setting in settings}
    params["dropout"] = dropout.model_dump() if dropout else {}
    splits = [stage.layout.split("train"), stage.layout.split("val")]
    with meta_training(stage, method, params, hardware, splits) as training:
        train, val = map(ImageSet.load, splits)
        for setting in settings:
            training.train(setting.name, Classification(train, val, setting, hardware), dropout)


if __name__ == "__main__":
    run_stage(main, "training")
