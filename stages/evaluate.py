"""Score some methods on one data set and seed, episode by episode."""

import logging
import time
from dataclasses import replace
from statistics import fmean
from typing import Any

from shotlab.core.hashing import content_digest, digest
from shotlab.core.storage import read_json, record_at, write_json
from shotlab.evaluation.method import Scoring
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.freshness import origin_of
from shotlab.pipeline.plan import Stage
from shotlab.pipeline.run.kept_scores import keep_scores
from shotlab.pipeline.run.start import run_stage
from shotlab.pipeline.run.work import code_state, working

log = logging.getLogger("shotlab")
BY_METHOD = ("seconds_by_method", "episode_ms_by_method", "checks", "pictures")


def main(stage: Stage) -> None:
    first, names = stage.scorings[0], [one.method.name for one in stage.scorings]
    params = {"evaluate": first.protocol.model_dump(), "methods": names}
    images = content_digest(path for path in stage.inputs if path.name == "data")
    shared = digest(stage.address, code_state(stage), images, first.hardware.described())
    # A method that is not listed now keeps its scores, and so its part of the record.
    earlier = record_at(stage.record)
    with working(stage, params, first.fingerprint, first.hardware) as work:
        work.details = {key: earlier[key] for key in BY_METHOD if key in earlier}
        for name, scoring in zip(names, stage.scorings, strict=True):
            scores, noted = scores_of(scoring, shared)
            replace(scores, origin=origin_of(scoring)).save(scoring.file)
            for key, values in noted["details"].items():
                work.details.setdefault(key, {}).update(values)
            work.seconds += noted["details"]["seconds_by_method"][name]
            work.metrics |= {f"val_{name}_{task}": v for task, v in noted["headline"].items()}
            if noted["headline"]:
                log.info("%s: %.4g on validation", name, fmean(noted["headline"].values()))
    keep_scores(stage.record)


def scores_of(scoring: Scoring, shared: str) -> tuple[Scores, dict[str, Any]]:
    """Its scores and what else was measured, which are kept under a digest of their sources."""
    name, models = scoring.method.name, content_digest(run.product for run in scoring.runs)
    folder = scoring.lab.work / "scores" / digest(shared, name, scoring.recorded_params, models)
    if not (folder / "noted").exists():
        started, found = time.monotonic(), scoring.method.measure(scoring)
        where = scoring.dataset, scoring.fingerprint, name, scoring.seed
        Scores(*where, found.parameters, found.transductive, found.series).save(folder / "scores")
        seconds = {"seconds_by_method": {name: round(time.monotonic() - started, 1)}}
        noted = {"headline": found.headline, "details": found.details | seconds}
        write_json(folder / "noted", "record", noted)
    return Scores.load(folder / "scores"), read_json(folder / "noted", "record")


if __name__ == "__main__":
    run_stage(main)
