"""`shotlab estimate`, with a clock on which every timed call takes a second."""

import contextlib
import itertools
import re
import shutil
from unittest import mock

import pytest
from photos import shotlab
from projects import EXAMPLES, ONLY_BASELINES, ROOT, new_project

from shotlab.pipeline.commands.estimate import costs
from shotlab.pipeline.commands.estimate.meter import Meter
from shotlab.pipeline.run import provenance
from shotlab.training.recipe import Training


def minutes(folder):
    with contextlib.chdir(folder):
        done = shotlab("estimate")
    assert done.exit_code == 0, done.exception
    rows = (
        re.split(r"  +", line.strip()) for line in done.stdout.split("\n\n")[0].splitlines()[2:]
    )
    return {" ".join(row[:-2]): float(row[-2].replace(",", "")) for row in rows}


def test_a_teachers_pass_is_scaled_to_all_the_training_images(monkeypatch):
    monkeypatch.setattr(costs, "time", mock.Mock(perf_counter=itertools.count().__next__))
    meter = mock.Mock(training=lambda *_: lambda *_: 0)
    rehearsal = costs.Rehearsal([mock.Mock(scorings=())], {}, meter, ROOT / "absent")
    rehearsal._scale = lambda _, split, cap=None: {"train": 300, "val": 2}[split]
    for prepares, seconds in ((True, 300), (False, 2)):
        trainings = [Training(mock.Mock(prepares_images=prepares))]
        run = mock.Mock(
            params=None, several=False, record=ROOT / "absent", trainings=trainings.copy
        )
        assert rehearsal._train(run, tuning=False) == seconds


@pytest.mark.slow
def test_it_covers_every_kind_of_stage_follows_the_steps_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Meter, "seconds", lambda _, call: (call(), 1.0)[1])
    monkeypatch.setattr(costs, "time", mock.Mock(perf_counter=lambda: 0.0))
    monkeypatch.setattr(costs, "SECONDS_EACH", 0)
    monkeypatch.setattr(provenance, "seconds_running", lambda: 0)
    changes = {"pretrain.validate_every": 10**6, "ablate.dag_uniform.episode.way": 7}
    # One of each kind, with small episodes.
    changes |= {"methods.ablate_with_controllers": [], "methods.first_dataset": ["alpha_oracle"]}
    changes |= {"evaluate.shots": [1], "controllers.shots": [1], "validation.shots": [1]}
    changes |= {"evaluate.test_episodes": 2, "bsmall.settings.glyphs": [{"way": 5, "shot": 1}]}
    new_project(tmp_path, {"plugins": EXAMPLES, "methods.ablate": ["dag_uniform"]} | changes)
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    before, first = sorted(tmp_path.iterdir()), minutes(tmp_path)
    assert {
        "glyphs tune",
        "symbols transfer metadapt_transferred",
        "glyphs controller_evaluate mean",
        "glyphs method_train baseline",
        "glyphs bsmall bsmall",
        "sinusoid bsmall_sensors line",
    } < set(first)
    new_project(tmp_path, changes | ONLY_BASELINES | {"pretrain.steps": 606, "seeds": [0, 1]})
    assert list(second := minutes(tmp_path)) == ["glyphs pretrain", "glyphs evaluate", "all"]
    assert second["glyphs pretrain"] == pytest.approx(2 * (first["glyphs pretrain"] + 10), abs=0.15)
    assert sorted(tmp_path.iterdir()) == before
