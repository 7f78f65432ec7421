"""Meta-train on sinusoids with one process for each node of a graph, under each scheme."""

import shutil

from shotlab.bsmall.sensors.network import run_network
from shotlab.bsmall.sinusoids import Sinusoids
from shotlab.pipeline.bsmall.training import meta_training
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage
from shotlab.storage import atomic
from shotlab.training.device import Hardware


def main(stage: Stage) -> None:
    assert stage.method
    runs = stage.project.bsmall.sensor_runs(stage.method, stage.training_seed)
    params = {name: run.model_dump() for name, run in runs.items()}
    with meta_training(stage, f"sensors-{stage.method}", params, Hardware()) as training:
        scratch = training.work.folder
        for name, result in run_network(runs, scratch).items():
            with atomic(training.model(name)) as target:
                shutil.copyfile(scratch / name / "model.safetensors", target)
            with training.run(name, params[name]) as run:
                for point in result["curve"]:
                    run.log_metrics(point)
                training.keep(name, run, Sinusoids.score, **result)


if __name__ == "__main__":
    run_stage(main)
