"""The study `tune_best`, which chooses the readout with the members fixed."""

from unittest import mock

import pytest
import torch
from projects import ONLY_BASELINES, edit_params, new_project, plan_of, run_all

from shotlab.core.storage import read_json
from shotlab.errors import ShotlabError
from shotlab.methods.best import network
from shotlab.models.loading import load_model
from shotlab.pipeline.freshness import why_stale

SPACE = {
    "turns.upright": {"choices": [[0], [0, 2]]},
    "last.whitening": {"low": 0.0, "high": 0.5},
}
LAB = ONLY_BASELINES | {
    "methods.main": ["best"],
    "best": {"glyphs": {"members": ["upright"], "turns": {"upright": [0, 2]}, "mirror": False}},
    "best.glyphs.last": {"whitening": 0.0},
    "best_variants": {"best_again": {"datasets": ["glyphs"]}},
    "tune_best": {"glyphs": {"trials": 4, "space": SPACE}},
}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = new_project(tmp_path_factory.mktemp("tuned"), LAB)
    return run_all(folder, ["download", "best_member", "tune_best", "best", "evaluate_best"])


def record(folder, name):
    return read_json(folder / f"results/demo/best/glyphs/{name}.json", "record")


@pytest.mark.slow
def test_the_stage_best_takes_the_winner_and_has_its_score(tuned):
    trials = record(tuned, "tune_best")["trials"]
    assert trials[0]["values"] == {"turns.upright": "[0, 2]", "last.whitening": 0.0}
    assert {trial["values"]["turns.upright"] for trial in trials} == {"[0]", "[0, 2]"}
    won = max(trials, key=lambda trial: trial["score"])
    assert won["number"] > 0
    stored = load_model(tuned / "artifacts/demo/best/glyphs/seed-0/readout").params
    assert {
        "turns.upright": str(stored.turns["upright"]),
        "last.whitening": stored.last.whitening,
    } == won["values"]
    assert record(tuned, "seed-0/readout")["best"]["val_accuracy"] == won["score"]


@pytest.mark.slow
@torch.no_grad()
def test_trials_share_the_maps_and_still_score_the_network_that_would_be_stored(tuned, monkeypatch):
    monkeypatch.chdir(tuned)
    (run,) = (stage.run for stage in plan_of(tuned) if stage.name == "tune_best")
    next(run.trainings()).job.validate()
    with mock.patch.object(network, "turned_maps", side_effect=AssertionError("computed again")):
        job = next(run.trying({"turns.upright": [2], "last.blur": 0.5}).trainings()).job
        features = job.features()
    torch.testing.assert_close(features, job.network(job.validation.images))
    job = next(run.trying({"mirror": True}).trainings()).job
    torch.testing.assert_close(job.features(), job.network(job.validation.images))


@pytest.mark.slow
def test_the_scores_are_current_until_the_study_changes(tuned, monkeypatch):
    monkeypatch.chdir(tuned)

    def reason():
        stages = plan_of(tuned)
        (scoring,) = next(stage.scorings for stage in stages if stage.name == "evaluate_best")
        return why_stale(scoring, stages)

    assert reason() == ""
    edit_params(tuned, {"tune_best.glyphs.trials": 5})
    assert reason() == "tune_best.glyphs.trials is 5, and its study ran with 4"
    edit_params(tuned, {"tune_best.glyphs.trials": 4})


@pytest.mark.parametrize("studies", [{}, LAB["tune_best"]])
def test_best_and_its_variants_wait_for_a_study_only_if_there_is_one(tmp_path, studies):
    stages = {one.name: one for one in plan_of(new_project(tmp_path, LAB | {"tune_best": studies}))}
    assert ("tune_best" in stages) == bool(studies)
    for name in ("best", "best_again"):
        assert any(path.name == "winner.json" for path in stages[name].inputs) == bool(studies)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tune_best.symbols": LAB["tune_best"]["glyphs"]}, "tune_best has symbols, and best has"),
        ({"tune_best.glyphs.steps": 5}, "tune_best.glyphs trains nothing"),
        ({"tune_best.glyphs.space": {"views": {"choices": [["zoomed"]]}}}, "leaves out"),
        (
            {"tune_best.glyphs.space": {"members": {"choices": [["upright"], ["other"]]}}},
            "has the member other",
        ),
        (
            {"methods.main": ["dag_all_ops"], "tune": {"trials": 0, "space": {}}},
            "tune needs steps and validate_every",
        ),
    ],
)
def test_a_study_that_cannot_work_is_refused(tmp_path, changes, message):
    with pytest.raises(ShotlabError, match=message):
        plan_of(new_project(tmp_path, LAB | changes))
