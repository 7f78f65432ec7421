"""From scores to effects."""

import io

import numpy as np
import pandas as pd
import pytest
from scored import findings, results, store

from shotlab.errors import ShotlabError
from shotlab.evaluation.claim import Claim
from shotlab.report.exports import claims_csv
from shotlab.report.results import Setting
from shotlab.report.verdict import findings_of


def test_claims_are_paired_and_oriented_towards_the_papers_method(empty):
    store("resnet12", test=40)
    store("dag_all_ops", test=42)
    store("controllers_shuffled", test=41)
    store("controllers", test=41)
    store("flip", test=41.5)
    store("dag_uniform", test=39.7, train=90, val=35)
    store("dag_second_order", test=40, train=88, val=36)
    claims = pd.read_csv(io.StringIO(claims_csv(findings("metadapt"))))
    first = "claim,dataset,way,shot,paper,measured,ci95,verdict,against_paper"
    assert ",".join(claims.columns[:9]) == first
    rows = claims.query("shot == 1 and dataset == 'fc100'").set_index("claim")
    expected = {
        "uniform_dag": (-0.3, -0.3, "not tested"),
        "more_operations": (0.07, 2, "not tested"),
        "controllers": (2.02, -1, "not tested"),
        "smaller_gap": (np.nan, 3, "not tested"),
        "finetune": (0.22, np.nan, "not run"),
    }
    for name, (paper, measured, verdict) in expected.items():
        assert rows.loc[name, "paper"] == pytest.approx(paper, nan_ok=True)
        assert rows.loc[name, "measured"] == pytest.approx(measured, abs=0.2, nan_ok=True)
        assert rows.loc[name, "verdict"] == verdict
    assert rows["ci95"].max() < 0.25


def test_a_method_with_fewer_episodes_is_paired_on_those(empty):
    store("dag_all_ops", test=40)
    store("controllers", test=45, count=50)
    gain = results().difference(Setting("fc100", 5, 1), "controllers", "dag_all_ops")
    assert (gain.episodes, gain.mean) == (50, pytest.approx(5, abs=0.5))
    assert gain.ci95 < 0.6


def test_scores_from_different_episodes_are_not_paired(empty):
    store("resnet12", test=40)
    store("metadapt", "other", test=40)
    with pytest.raises(ShotlabError, match="different episodes"):
        findings("metadapt")


def test_a_claim_with_no_published_figure_is_judged_on_every_scored_task(empty):
    store("flip", test=45)
    store("pixels", test=40)
    first, second = findings_of([Claim("mine", "Flip beats pixels", "flip", "pixels")], results())
    assert (first.paper, first.measured.mean) == (None, pytest.approx(5, abs=0.2))
    assert (first.setting[:3], second.setting.shot, second.measured) == (("fc100", 5, 1), 5, None)
