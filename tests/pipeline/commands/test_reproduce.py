"""`shotlab reproduce`, on a lab with two stored seeds."""

import re
import shutil
from dataclasses import replace

import pytest
from photos import shotlab
from projects import ONLY_BASELINES, edit_params, new_project, run_all

from shotlab.evaluation.scores import Scores
from shotlab.pipeline.run import work
from shotlab.pipeline.tracking.live import LiveRun
from shotlab.training.pretrain import PretrainJob

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return run_all(new_project(tmp_path_factory.mktemp("lab"), ONLY_BASELINES | {"seeds": [0, 1]}))


@pytest.fixture
def lab(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(stored, tmp_path / "lab"))
    monkeypatch.setattr(work, "LiveRun", lambda *_: LiveRun.off())
    return folder


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def verdicts(done):
    assert done.exit_code == 0, done.exception
    return re.findall(r"([-+]\d+\.\d+) +±\S+ +(\w+)", done.stdout)


def test_it_trains_the_row_anew_and_changes_no_file(lab, monkeypatch):
    before, step, steps = files(lab), PretrainJob.step, []
    monkeypatch.setattr(PretrainJob, "step", lambda job, n: steps.append(n) or step(job, n))
    assert verdicts(shotlab("reproduce", "resnet12", "--seed", 1)) == [("+0.00", "yes")] * 2
    assert steps == list(range(6))
    assert files(lab) == before


def test_stored_scores_that_the_training_does_not_give_are_outside_the_spread(lab):
    first = Scores.load(lab / "results/demo/glyphs/seed-0/scores/resnet12.json")
    for seed, gain in ((0, 20.0), (1, 20.1)):
        series = [replace(one, values=[v + gain for v in one.values]) for one in first.series]
        file = lab / f"results/demo/glyphs/seed-{seed}/scores/resnet12.json"
        replace(Scores.load(file), series=series).save(file)
    assert verdicts(shotlab("reproduce", "resnet12")) == [("-20.00", "NO")] * 2


def test_a_row_that_is_not_stored_or_is_stale_is_refused(lab):
    assert "no scores of flip" in str(shotlab("reproduce", "flip").exception)
    assert "has them for 0, 1" in str(shotlab("reproduce", "resnet12", "--seed", 7).exception)
    edit_params(lab, {"pretrain.steps": 9})
    assert "pretrain.steps is 9" in str(shotlab("reproduce", "resnet12").exception)
