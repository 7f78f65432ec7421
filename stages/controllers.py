"""Train controllers for the searched block, or for that of the method given."""

from shotlab.metadapt.controllers.inspection import adaptation_summary
from shotlab.metadapt.controllers.job import ControllerJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.on_stem import StemStage
from shotlab.pipeline.params import controllers_of
from shotlab.pipeline.running import run_stage
from shotlab.pipeline.stage import Stage


def main(stage: Stage) -> None:
    training = StemStage(stage)
    name = controllers_of(stage.method)
    source = stage.layout.model(stage.method or "search", training.seed)
    params = stage.project.controllers.changed(training.tuned("tune_controllers"))
    with training.working(name, {"controllers": params.model_dump()}, [source]) as work:
        job = ControllerJob(training.features, SearchedNetwork.load(source), params, training.seed)
        training.train(name, job, work)
        work.details["adaptation"] = adaptation_summary(job)


if __name__ == "__main__":
    run_stage(main, "training")
