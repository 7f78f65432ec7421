"""Made-up scores in the laptop profile, for the tests of the report."""

import numpy as np
from projects import ROOT

from shotlab.core.layout import Layout
from shotlab.evaluation.scores import Scores, Series
from shotlab.methods.plan import Plan
from shotlab.pipeline.config.checks import load_plan
from shotlab.report.claim import findings_of

LAPTOP = load_plan(ROOT / "profiles" / "laptop.yaml").lab
# Episodes differ far more than methods do, so only a paired interval can tell methods apart.
DIFFICULTY = np.random.default_rng(0).normal(0, 10, 400)


def results(paper=None):
    return Plan(LAPTOP).results_of(paper)


def findings(paper):
    return findings_of(paper.claims_in(results(paper).lab), results(paper))


def store(method, episodes="same", count=400, seed=0, **means):
    noise = np.random.default_rng(len(method)).normal(0, 1, count)
    series = [
        Series(split, 5, 1, "accuracy", episodes, (mean + DIFFICULTY[:count] + noise).tolist())
        for split, mean in means.items()
    ]
    Scores("fc100", "f", method, seed, 1, False, series).save(
        Layout("laptop", "fc100").scores(method, seed)
    )
