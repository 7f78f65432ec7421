"""What a verdict needs: its checks, its seeds and its margin."""

import io

import numpy as np
import pandas as pd
import pytest
from scored import findings, results, store

from shotlab.core.layout import Layout
from shotlab.core.storage import write_json
from shotlab.report.exports import claims_csv


def recorded(name, seed, branch="", **record):
    write_json(Layout("laptop", "fc100", branch).record(name, seed), "record", record)


def searched(seed, stage, alpha, **params):
    """`alpha` is on the residual path, as a warm bias would put it."""
    names = ["zero", "conv1", "conv3", "conv3+"]
    record = {"alpha": (alpha * np.eye(4)[[3, 0, 3, 1, 0, 2]]).tolist(), "operations": names}
    record["params"] = {"search": {"warm_bias": 0.0, "pool": False, "compiled": True} | params}
    recorded(stage, seed, **record)


@pytest.mark.parametrize(
    ("seeds", "alpha", "baseline", "verdict", "checks"),
    [
        (3, 2.0, 40, "gain", "passed"),
        (2, 2.0, 40, "provisional", "passed"),
        (3, 0.1, 40, "not tested", "first_order_moved"),
        (3, 0.1, 35, "not tested", "baseline_strong first_order_moved"),
    ],
)
def test_a_verdict_needs_its_checks_and_three_seeds_which_join_as_they_come(
    empty, seeds, alpha, baseline, verdict, checks
):
    for seed in range(seeds):
        store("dag_first_order", seed=seed, test=42)
        store("resnet12", seed=seed, val=baseline)
        searched(seed, "dag_first_order", alpha)
    for seed in range(3):
        store("dag_uniform", seed=seed, test=40)
    found = findings("metadapt")
    claims = pd.read_csv(io.StringIO(claims_csv(found)))
    row = claims.query("claim == 'optimised_alpha' and shot == 1").iloc[0]
    assert (row["verdict"], row["checks"], row["seeds"]) == (verdict, checks, seeds)
    assert row.fillna("")["against_paper"] == ("" if verdict == "not tested" else "higher")
    assert row["judged_ci"] > 1.3 * row["ci95"]
    primary = claims.query("primary")
    names = {"metadapt_vs_resnet12", "optimised_alpha", "controllers"}
    assert set(primary["claim"]) == names | {f"{name}_apart" for name in names}
    assert list(primary["dataset"]) == ["fc100"] * 12


def test_a_users_claim_is_judged_at_its_own_margin(empty):
    for seed in range(3):
        store("flip", seed=seed, test=39)
        store("pixels", seed=seed, test=40)
    entry = {"method": "flip", "baseline": "pixels"}
    found = findings("own", {"claims": {"fine": entry, "coarse": entry | {"margin": 2.0}}})
    assert [(one.verdict, one.among) for one in found[::2]] == [
        ("loss", 4),
        ("negligible", 4),
    ]


def checks_of(claim, changes=None):
    found = (one for one in findings("metadapt", changes) if one.claim.name == claim)
    return [{one.check.name: one.value for one in finding.checks} for finding in found]


def test_a_bias_that_alpha_started_with_is_no_movement(empty):
    searched(0, "dag_first_order", 2.0, warm_bias=2.0)
    assert checks_of("optimised_alpha", {"search.warm_bias": 2.0})[0]["first_order_moved"] == 0


def test_each_shot_has_its_own_check_from_the_stage_that_measured_it(empty):
    noted = {"metadapt_labels_change_1shot": 0.3, "metadapt_labels_change_5shot": 0.0}
    recorded("evaluate", 0, checks=noted)
    recorded("evaluate", 0, "best", checks={})
    assert [one["metadapt_labels_change"] for one in checks_of("finetune")] == [0.3, 0.0]


def test_the_seeds_tasks_are_pooled_to_show_that_a_tasks_own_alpha_wins(empty):
    for seed, (gain, error) in enumerate([(0.5, 0.3), (0.7, 0.4)]):
        noted = {"checks": {"own_alpha_gain_1shot": gain, "own_alpha_error_1shot": error}}
        recorded("controllers", seed, **noted)
    found = [one["own_alpha_wins"] for one in checks_of("controllers")]
    assert found == [pytest.approx(0.6 - 1.96 * 0.25), None]


def test_a_check_that_passes_on_one_data_set_does_not_pass_on_another(empty):
    searched(0, "search", 2.0)
    found = [one for one in findings("metadapt") if one.claim.name == "metadapt_vs_resnet12"]
    failed = {(one.setting.dataset, "alpha_moved" in one.failed) for one in found}
    assert failed == {("fc100", False), ("mini_imagenet", True)}


def test_each_reading_is_judged_by_its_own_rows_and_checks(empty):
    for seed in range(3):
        store("resnet12", seed=seed, val=40)
        for name, test in (("dag_uniform", 40), ("dag_first_order", 39)):
            store(name, seed=seed, test=test)
        for name, test in (("dag_uniform_apart", 40), ("dag_first_order_apart", 43)):
            store(name, seed=seed, test=test)
        searched(seed, "dag_first_order", 0.1)
        searched(seed, "dag_first_order_apart", 2.0, alpha_fold="classes")
    found = {one.claim.name: one for one in findings("metadapt") if one.setting.shot == 1}
    assert found["optimised_alpha"].verdict == "not tested"
    assert found["optimised_alpha_apart"].verdict == "gain"
    assert found["optimised_alpha_apart"].paper == found["optimised_alpha"].paper


@pytest.mark.parametrize(("count", "failed"), [(600, False), (599, True)])
def test_the_baseline_must_be_strong_on_enough_episodes(empty, count, failed):
    store("resnet12", count=count, val=40)
    found = next(one for one in findings("metadapt") if one.claim.name == "uniform_dag")
    assert found.failed == ["baseline_episodes"] * failed


def test_a_record_that_does_not_name_the_fold_is_of_a_search_on_images(empty):
    searched(0, "search", 2.0)
    assert not results().stale_runs
    (reason,) = results({"search.alpha_fold": "classes"}).stale_runs.values()
    assert reason == "search.alpha_fold is classes, and it was trained with images"
