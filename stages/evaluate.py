"""Score MetAdapt's methods, `best` or a plug-in on one data set and seed, episode by episode."""

import logging
from statistics import fmean

from shotlab.pipeline.running import run_stage
from shotlab.pipeline.scoring import Scoring
from shotlab.pipeline.stage import Stage
from shotlab.pipeline.training import describe

log = logging.getLogger("shotlab")


def main(stage: Stage) -> None:
    scoring, seed = Scoring(stage), stage.training_seed
    methods = [stage.method] if stage.method else stage.project.methods_on(stage.dataset)
    params = {"evaluate": scoring.params.model_dump(), "methods": methods}
    inputs = [*scoring.splits, *filter(None, map(scoring.model, methods))]
    with stage.working("evaluate", params, inputs, describe(scoring.hardware)) as work:
        metrics: dict[str, float] = {}
        seconds: dict[str, float] = {}
        for method in methods:
            scores, seconds[method] = scoring.scores(method)
            scores.save(stage.outputs.scores(method, seed))
            means = {s.shot: fmean(s.values) for s in scores.series if s.split == "val"}
            metrics |= {f"val_{method}_{shot}shot": mean for shot, mean in means.items()}
            log.info("%s: %.2f%% on validation", method, fmean(means.values()))
        work.headline(stage.outputs.artifacts(f"evaluate-{seed}") / "metrics.json", metrics)
        work.details["seconds_by_method"] = {name: round(s, 1) for name, s in seconds.items()}
        work.seconds = sum(seconds.values())


if __name__ == "__main__":
    run_stage(main)
