"""Studies, settings with seeds of their own, and variants, from params.yaml to the report."""

import copy
import re

import pandas as pd
import pytest
import torch
from photos import shotlab
from projects import ONLY_BASELINES, new_project, plan_of, run_all, run_report

from shotlab.bsmall.export import SparseModel
from shotlab.core.config import flattened
from shotlab.core.storage import read_json
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.methods.bsmall.job import load_posterior
from shotlab.pipeline.checks import check_episodes
from shotlab.pipeline.settings import params_of
from shotlab.training.device import Hardware

RATE = {"lr": {"low": 0.001, "high": 0.05, "log": True}}
KL = {"dropout.kl_weight": {"low": 1e-5, "high": 1e-3, "log": True}}
STUDY = {"trials": 2, "steps": 2, "validate_every": 2, "space": RATE}
BOTH = {"maml": STUDY, "bsmall": STUDY | {"space": RATE | KL}}
FEW = {"classes": 5, "images": 16}
VARIANTS = {
    "few_maml": {"method": "maml", "seeds": [0], "changes": FEW, "tune": STUDY},
    "few_bsmall": {"method": "bsmall", "seeds": [0], "changes": FEW},
    "cut": {"method": "maml", "changes": {"sparsity": 60, "prune_at": 0.25, "validate_every": 2}},
    "thin": {"method": "bsmall", "changes": {"sparsity": 60}},
}
LAB = ONLY_BASELINES | {
    "seeds": [0, 1],
    "methods.main": ["pixels"],
    "bsmall.datasets": ["glyphs"],
    "bsmall.sinusoid_seeds": [0],
    "bsmall.sinusoid.sweep": [],
    "bsmall.sinusoid.training.steps": 2,
    "bsmall.sinusoid.training.validation_tasks": 5,
    "bsmall.evaluate.sinusoid": {"shots": [5], "points": 10, "test_tasks": 4, "val_tasks": 2},
    "bsmall.evaluate.images.test_episodes": 2,
    "bsmall.classification.inner_steps": 1,
    "bsmall.classification.test_steps": 1,
    "bsmall.classification.tasks_per_step": 1,
    "bsmall.classification.keep": "last",
    "bsmall.settings.glyphs": [
        {"way": 5, "shot": 1, "sparsity": 30},
        {"way": 5, "shot": 5, "seeds": [1], "dropout": {"kl_weight": 0.5}},
        {"way": 2, "shot": 1, "seeds": [1], "own_stage": True},
    ],
    "bsmall.tune": {"glyphs": BOTH, "sinusoid": BOTH},
    "bsmall_variants": VARIANTS,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = new_project(tmp_path_factory.mktemp("experiments"), LAB)
    return run_report(run_all(folder))


def record(lab, path):
    return read_json(lab / f"results/demo/{path}.json", "record")


def winner(lab, path, best):
    return best(record(lab, path)["trials"], key=lambda trial: trial["score"])["values"]


@pytest.mark.slow
def test_each_method_takes_its_own_winner_but_for_what_a_later_setting_sets(lab):
    for method in ("maml", "bsmall"):
        won = winner(lab, f"bsmall/glyphs/tune/{method}", max)
        first, second = record(lab, f"bsmall/glyphs/seed-1/{method}")["params"].values()
        assert first["lr"] == second["lr"] == won["lr"]
    assert first["dropout"]["kl_weight"] == won["dropout.kl_weight"]
    assert second["dropout"]["kl_weight"] == 0.5


@pytest.mark.slow
def test_a_setting_with_its_own_stage_takes_the_winner_and_joins_its_methods_rows(lab, monkeypatch):
    (own,) = record(lab, "bsmall/2way-1shot/glyphs/seed-1/maml")["params"].values()
    assert (own["way"], own["lr"]) == (2, winner(lab, "bsmall/glyphs/tune/maml", max)["lr"])
    rows = pd.read_csv(lab / "reports/demo/results.csv").query("metric == 'accuracy'")
    tasks = rows.query("method == 'bsmall'")[["way", "shot", "seeds"]]
    assert tasks.to_numpy().tolist() == [[5, 1, 2], [5, 5, 1], [2, 1, 1]]
    monkeypatch.chdir(lab)
    compared = shotlab("compare", "bsmall", "maml").output
    assert all(task in compared for task in ("5-way 1-shot", "5-way 5-shot", "2-way 1-shot"))
    again = shotlab("reproduce", "maml", "--dataset", "glyphs", "--seed", 1).output
    assert re.findall(r"(\d-way \d-shot) +accuracy .* \+0.00", again) == [
        *("5-way 1-shot", "5-way 5-shot", "2-way 1-shot")
    ]


def test_a_change_to_one_setting_leaves_the_stages_of_one_with_its_own_alone(tmp_path):
    settings = []
    for steps in (3, 4):
        entries = [{"shot": 1, "own_stage": True}, {"shot": 5, "steps": steps}]
        folder = new_project(tmp_path / str(steps), LAB | {"bsmall.settings.glyphs": entries})
        settings.append({stage.address: params_of(stage) for stage in plan_of(folder)})
    assert "bsmall@demo-glyphs-0-maml-5way-1shot" in settings[0]
    assert {name for name, one in settings[0].items() if one != settings[1][name]} == {
        f"bsmall@demo-glyphs-{seed}-{method}" for seed in (0, 1) for method in BOTH
    }


@pytest.mark.slow
def test_on_sinusoids_the_lowest_error_wins(lab):
    assert all(t["score"] > 0 for t in record(lab, "bsmall/sinusoid/tune/maml")["trials"])
    for method in BOTH:
        used = flattened(record(lab, "bsmall/sinusoid/seed-0/sinusoid")["params"][method])
        assert winner(lab, f"bsmall/sinusoid/tune/{method}", min).items() <= used.items()


@pytest.mark.slow
def test_each_row_has_the_seeds_that_trained_it_and_the_sparsity_that_was_set(lab):
    rows = pd.read_csv(lab / "reports/demo/results.csv").query("dataset == 'glyphs' and way == 5")
    rows = rows.set_index(["metric", "method", "shot"]).sort_index()
    seeds = rows.loc["accuracy", "seeds"]
    assert [seeds["bsmall", 1], seeds["bsmall", 5], seeds["few_maml", 1]] == [2, 1, 1]
    expected = {
        "maml": 0,
        "bsmall": 30,
        "maml_pruned": 30,
        "bsmall_noisy": 0,
        "cut": 60,
        "thin": 60,
    }
    for method, sparsity in expected.items():
        assert rows.loc[("sparsity", method, 1), "mean"] == pytest.approx(sparsity, abs=0.1)


@pytest.mark.slow
def test_the_stored_posterior_is_the_pruned_models_and_its_noise_changes_the_scores(lab):
    folder = lab / "artifacts/demo/bsmall/glyphs/seed-0/bsmall/models"
    model = SparseModel.load(folder / "5way-1shot.safetensors")
    network = load_posterior(folder / "posterior/5way-1shot.safetensors", Hardware())[0].model
    for name, mask in model.masks.items():
        assert torch.equal(model.network.get_parameter(name), network.get_parameter(name) * mask)
    unpruned, noisy = (
        Scores.load(lab / f"results/demo/bsmall/glyphs/seed-0/scores/bsmall_{name}.json").series[-1]
        for name in ("unpruned", "noisy")
    )
    assert (unpruned.metric, unpruned.episodes) == ("loss", noisy.episodes)
    assert unpruned.values != noisy.values
    assert "After adapting" in (lab / "reports/demo/README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_unequal_tuning_and_a_model_that_has_not_overfitted_leave_a_claim_untested(lab):
    claims = pd.read_csv(lab / "reports/demo/claims.csv", keep_default_na=False)
    claims = claims.query("verdict != 'not run'").drop_duplicates("claim").set_index("claim")
    assert claims.loc["few_bsmall_vs_few_maml", "verdict"] == "not tested"
    assert "equal_tuning" in claims.loc["few_bsmall_vs_few_maml", "checks"]
    assert "retrained" not in claims.loc["thin_vs_cut", "checks"]
    assert "equal_" not in claims.loc["bsmall_vs_maml", "checks"]
    page = (lab / "reports/demo/bsmall.md").read_text(encoding="utf-8")
    assert "figures/sparsity_curve.png" in page
    assert "| variational dropout" in page


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bsmall_variants.maml": {"method": "maml"}}, "bsmall_variants.maml has a name"),
        ({"bsmall_variants.cut.changes": {"prune_at": 0.5}}, "prune_at needs a sparsity"),
        ({"bsmall_variants.cut.changes": {"classes": 4}}, "too few for a way of 5"),
        ({"bsmall_variants.cut.changes": {"images": 8}}, "its gap needs 16"),
        ({"bsmall_variants.cut.changes": {"dropout": {"kl_weight": 1.0}}}, "MAML has no dropout"),
        ({"bsmall_variants.cut.changes": {"stepz": 4}}, "cut.changes.stepz"),
        ({"bsmall_variants.thin.changes": {"sparsity": 5, "prune_at": 0.5}}, "prune_at is MAML's"),
        ({"bsmall_variants.cut.datasets": ["fc100"]}, "not in bsmall.datasets"),
        ({"bsmall.settings.glyphs": [{"seeds": 0}]}, "Give a list"),
        ({"bsmall.settings.glyphs": [{"own_stage": "yes"}]}, "neither true nor false"),
        ({"bsmall.dropout.bsmall.kl_ramp": "steps"}, "kl_ramp.*stairs"),
        ({"bsmall.tune.glifs": BOTH}, "bsmall.tune has glifs"),
        ({"bsmall.tune.glyphs.maml": BOTH["bsmall"]}, "dropout.kl_weight, which has no value"),
        ({"bsmall_variants.thin.changes": {"dropout": None}}, "without dropout it is MAML"),
        ({"bsmall_variants.cut.changes": {"classes": 999}}, "asks for 999 classes"),
        ({"bsmall.settings.glyphs": [{"sparsity": 5, "prune_at": 0.5}]}, "the dense baseline"),
        ({"bsmall.sinusoid.sweep": [0.1]}, "both set kl_weight"),
        ({"bsmall.classification.compiled": True}, "multiple of 8"),
    ],
)
def test_parameters_that_cannot_work_are_refused(tmp_path, changes, message):
    with pytest.raises(ShotlabError, match=message):
        check_episodes(plan_of(new_project(tmp_path, copy.deepcopy(LAB) | changes)))
