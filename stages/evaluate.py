"""Score some methods on one data set and seed, episode by episode."""

import logging
import time
from pathlib import Path
from statistics import fmean

from shotlab.core.also import SECTION
from shotlab.core.code import code_digest
from shotlab.core.hashing import content_digest, digest
from shotlab.core.method import Method, Scoring
from shotlab.core.storage import read_json, write_json
from shotlab.evaluation.scores import Scores
from shotlab.pipeline.run.kept_scores import keep_scores
from shotlab.pipeline.run.start import run_stage
from shotlab.pipeline.run.work import working

log = logging.getLogger("shotlab")


def main(scoring: Scoring) -> None:
    params = {"evaluate": scoring.logged, "methods": [method.name for method in scoring.methods]}
    shared = [scoring.title, scoring.protocol.model_dump(), scoring.hardware.described()]
    if scoring.variations:
        shared.append(params.setdefault(SECTION, scoring.lab.also.model_dump()))
    images, inputs = ([*filter(Path.exists, some)] for some in (scoring.images, scoring.inputs))
    shared += [code_digest(*scoring.modules), content_digest(images)]
    with working(scoring, params, inputs, scoring.hardware) as work:
        metrics, seconds = dict[str, float](), dict[str, float]()
        for method in scoring.methods:
            scores, noted = scores_of(method, scoring, digest(shared))
            seconds[method.name] = noted["seconds"]
            work.details.setdefault("episode_ms_by_method", {})[method.name] = noted["episode_ms"]
            work.details.setdefault("checks", {}).update(noted["checks"])
            scores.save(scoring.layout.scores(method.name, scoring.seed))
            shown = [one for one in scores.series if one.split == "val" and scoring.headline(one)]
            means = {
                f"val_{method.name}_{scoring.headline(one)}": fmean(one.values) for one in shown
            }
            if shown:
                mean = fmean(means.values())
                log.info("%s: %s %.4g on validation", method.name, shown[0].metric, mean)
            metrics |= means
        work.headline(scoring, metrics)
        work.details["seconds_by_method"] = {name: round(s, 1) for name, s in seconds.items()}
        work.details |= scoring.details()
        work.seconds = sum(seconds.values())
    assert scoring.record
    keep_scores(scoring.record)


def scores_of(method: Method, scoring: Scoring, shared: str) -> tuple[Scores, dict]:
    """With their seconds and checks. They are kept under a digest of all that decides them."""
    models = content_digest(path for recipe in method.recipes for path in recipe.product)
    key = digest(shared, method.name, method.params, counts := scoring.counts(method), models)
    scores, timing = (scoring.lab.work / "scores" / key / name for name in ("scores", "timing"))
    if not timing.exists():
        started = time.monotonic()
        series, parameters, transductive = method.measure(scoring, counts)
        where = scoring.dataset, scoring.fingerprint, method.name, scoring.training_seed
        Scores(*where, parameters, transductive, series).save(scores)
        noted = {"checks": method.checks(scoring), "seconds": time.monotonic() - started}
        write_json(timing, "record", noted | {"episode_ms": scoring.episode_ms.get(method.name)})
    return Scores.load(scores), read_json(timing, "record")


if __name__ == "__main__":
    run_stage(main)
