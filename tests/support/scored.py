"""Made-up scores in the laptop profile, for the tests of the report."""

import copy
import json
from functools import cache

import numpy as np
from projects import ROOT, changed

from shotlab.core.lab import Lab, Shared
from shotlab.core.layout import Layout
from shotlab.core.params_file import read_yaml
from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.plan import stages_of
from shotlab.report.build import Report
from shotlab.report.results import Results

LAPTOP = read_yaml(ROOT / "profiles" / "laptop.yaml")
# Episodes differ far more than methods do, so only a paired interval can tell methods apart.
DIFFICULTY = np.random.default_rng(0).normal(0, 10, 600)


def stages(changes=None):
    """The profile's stages with three seeds, and these changes by their dotted names."""
    return _stages(json.dumps(changes or {}))


@cache
def _stages(changes):
    # Made-up scores record no parameters, so they count as scored without a prior.
    usual = {"seeds": [0, 1, 2], "evaluate.centre_prior": 0.0}
    values = changed(copy.deepcopy(LAPTOP), usual | json.loads(changes))
    shared = Shared.model_validate({k: v for k, v in values.items() if k in Shared.model_fields})
    return stages_of(Lab(**dict(shared), values=values))


def results(changes=None):
    return Results(stages(changes))


def findings(paper, changes=None):
    return next(part.findings for part in Report(stages(changes)).parts if part.name == paper)


def store(method, episodes="same", count=600, seed=0, branch="", **means):
    noise = np.random.default_rng(len(method)).normal(0, 1, count)
    series = [
        Series(split, 5, 1, "accuracy", episodes, (mean + DIFFICULTY[:count] + noise).tolist())
        for split, mean in means.items()
    ]
    Scores("fc100", "f", method, seed, 1, False, series).save(
        Layout("laptop", "fc100", branch).scores(method, seed)
    )
