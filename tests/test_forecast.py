"""`shotlab estimate`, with a clock on which every timed call takes a second."""

import contextlib
import re

import pytest
from photos import shotlab
from projects import EXAMPLES, edit_params, new_project

from shotlab.pipeline import provenance
from shotlab.pipeline.forecast.meter import Meter


def minutes(folder):
    with contextlib.chdir(folder):
        done = shotlab("estimate")
    assert done.exit_code == 0, done.exception
    rows = (
        re.split(r"  +", line.strip()) for line in done.stdout.split("\n\n")[0].splitlines()[2:]
    )
    return {" ".join(row[:-2]): float(row[-2].replace(",", "")) for row in rows}


def test_it_covers_every_kind_of_stage_follows_the_steps_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Meter, "seconds", lambda _, call: (call(), 1.0)[1])
    monkeypatch.setattr(provenance, "seconds_running", lambda: 0)
    changes = {"pretrain.validate_every": 10**6, "ablate.dag_uniform.episode.way": 7}
    new_project(tmp_path, {"plugins": EXAMPLES} | changes, dvc=True)
    before, first = sorted(tmp_path.iterdir()), minutes(tmp_path)
    assert {
        "glyphs tune search",
        "symbols metadapt_transferred",
        "glyphs evaluate mean",
        "glyphs baseline",
        "glyphs bsmall",
        "sinusoid bsmall_sensors line",
    } < set(first)
    edit_params(tmp_path, {"pretrain.steps": 606, "seeds": [0, 1]})
    assert minutes(tmp_path)["glyphs pretrain"] == pytest.approx(
        2 * (first["glyphs pretrain"] + 10), abs=0.15
    )
    assert sorted(tmp_path.iterdir()) == before
