"""The report of a trained lab, after its parameters or its folder have changed."""

import contextlib
import re
import shutil
from unittest import mock

import pandas as pd
import pytest
from photos import shotlab
from projects import ONLY_BASELINES, edit_params, run_all, run_report, run_script

pytestmark = pytest.mark.slow
REASON = "pretrain.steps is 3, and its model was trained with 6"


@pytest.fixture
def lab(trained_lab, tmp_path):
    ignored = shutil.ignore_patterns(".work", "tracking")
    return shutil.copytree(trained_lab, tmp_path / "lab", ignore=ignored)


def read(lab, name="README.md"):
    return (lab / "reports/demo" / name).read_text(encoding="utf-8")


def scored(lab):
    return set(pd.read_csv(lab / "reports/demo/results.csv")["method"])


def test_scores_of_an_earlier_recipe_are_left_out_and_named_until_they_are_made_again(lab):
    edit_params(lab, ONLY_BASELINES | {"pretrain.steps": 3})
    run_report(run_all(lab, ["pretrain"]))
    assert scored(lab) == {"pixels"}
    assert f"> - resnet12 on glyphs, seed 0: {REASON}." in read(lab).replace("\\", "")
    assert "3 steps" not in read(lab, "budgets.md")
    with contextlib.chdir(lab):
        assert REASON in str(shotlab("compare", "resnet12", "pixels").exception)
    run_report(run_all(lab, ["evaluate"]))
    assert scored(lab) == {"pixels", "resnet12"}
    assert "out of date" not in read(lab)
    assert "3 steps" in read(lab, "budgets.md")


def test_a_report_whose_every_record_is_stale_shows_none_of_them(lab):
    changes = {
        "data.glyphs.size": 20,
        "data.symbols.size": 20,
        "bsmall.sinusoid.training.steps": 5,
        "bsmall.sensors.prune_every": 1,
    }
    edit_params(lab, changes)
    run_report(lab)
    assert scored(lab) == set()
    assert "it was trained with" in read(lab)
    assert not [page for page in lab.glob("reports/demo/*.md") if "±" in page.read_text("utf-8")]
    assert "sensors" not in read(lab, ".written")


def test_scores_stay_out_of_date_once_their_images_are_read_at_another_size(lab):
    edit_params(lab, ONLY_BASELINES | {"data.glyphs.size": 20})
    run_report(run_all(lab, ["download"]))
    assert scored(lab) == set()
    assert "glyphs has been read again since, and its images differ" in read(lab)


def test_a_rerun_removes_only_what_the_report_wrote_before(lab):
    folder = lab / "reports/demo"
    own = [folder / name for name in ("notes.md", "figures/mine.png", "tables/mine.tex")]
    for file in own:
        file.write_text("mine")
    gone = [folder / name for name in ("bsmall.md", "figures/alpha.pdf", "tables/plugins.tex")]
    assert all(file.exists() for file in gone)
    edit_params(lab, ONLY_BASELINES)
    run_report(lab)
    assert [file.read_text() for file in own] == ["mine"] * 3
    assert not any(file.exists() for file in gone)
    assert "MetAdapt" not in read(lab)
    assert re.search(r"^\| glyphs +\| `resnet12` +\| [\d.]+ ±", read(lab), re.M)

    (folder / "claims.md").write_text("mine")
    edit_params(lab, {"claims.helps": {"method": "resnet12", "baseline": "pixels"}})
    with pytest.raises(SystemExit, match=r"claims\.md, and did not write that file"):
        run_report(lab)
    assert read(lab, "claims.md") == "mine"


def test_under_dvc_the_stage_is_tracked_and_ends_with_the_headline(lab, monkeypatch, capsys):
    claims = {"claims.helps": {"method": "resnet12", "baseline": "pixels"}}
    edit_params(lab, ONLY_BASELINES | claims)
    monkeypatch.setenv("DVC_STAGE", "report@demo")
    with (
        mock.patch("shotlab.pipeline.tracking.live.LiveRun") as run,
        mock.patch("shotlab.pipeline.tracking.sync.sync") as sync,
    ):
        run_report(lab)
    assert run.call_args.args[:2] == ("demo", "report")
    sync.assert_called_once_with(["demo"])
    printed = capsys.readouterr().out
    assert re.search(r"^resnet12 beats pixels .* ± .* provisional", printed, re.M)
    monkeypatch.delenv("DVC_STAGE")
    run_script(lab, "report", "--headline")
    assert capsys.readouterr().out == printed
