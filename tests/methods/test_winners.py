"""The committed winners, which spare the laptop profile its studies."""

from projects import ROOT

from shotlab.core.storage import read_json
from shotlab.pipeline.checks import load_plan
from shotlab.pipeline.tuning.stage import reused_winner, winner_key


def test_each_study_of_the_laptop_profile_takes_its_committed_winner(monkeypatch):
    monkeypatch.chdir(ROOT)
    stages = load_plan(ROOT / "profiles/laptop.yaml")
    studies = [one for one in stages if one.script == "tune" and one.run.study_params.reuse]
    assert {ROOT / reused_winner(one) for one in studies} == {*ROOT.glob("winners/laptop/*")}
    for stage in studies:
        run = stage.run.trying(stage.run.study_params.length)
        key = winner_key(run, read_json(stage.record, "record")["fingerprint"])
        assert key == read_json(reused_winner(stage), "winner")["key"], stage.title
