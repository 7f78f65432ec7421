"""`shotlab compare`, on scores with known differences."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from photos import rows, shotlab
from projects import ROOT, command, edit_params
from scipy import stats

from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.layout import Layout

DIFFICULTY = np.random.default_rng(0).normal(0, 10, 200)


def store(method, mean, seed=0, episodes="same"):
    """Test scores are twice the validation scores."""
    values = mean + DIFFICULTY + np.random.default_rng([mean, seed]).normal(0, 1, 200)
    series = [
        Series(split, 5, 1, "accuracy", episodes, (factor * values).tolist())
        for split, factor in (("val", 1), ("test", 2))
    ]
    path = Layout("demo", "glyphs").scores(method, seed)
    Scores("glyphs", "f", method, seed, 1, False, series).save(path)
    return values


def commit():
    command(".", "git", "add", "--all")
    command(".", "git", "-c", "user.name=a", "-c", "user.email=a@a", "commit", "-m", "Score")


def differences(*words):
    found = rows(shotlab("compare", *words, "--format", "csv"))
    return {(r["method_a"], r["method_b"]): round(float(r["difference"])) for r in found}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "profiles" / "demo.yaml", "params.yaml")
    command(".", "git", "init")


def test_two_methods_get_the_paired_interval_on_validation_unless_asked_for_test():
    expected = stats.ttest_rel(store("metadapt", 43), store("resnet12", 40)).confidence_interval()
    (row,) = rows(shotlab("compare", "metadapt", "resnet12", "--format", "csv"))
    mean, half = float(row["difference"]), float(row["ci95"])
    assert (mean - half, mean + half) == pytest.approx(expected, abs=1e-3)
    assert differences("metadapt", "resnet12", "--test") == {("metadapt", "resnet12"): 6}


def test_commits_are_compared_method_by_method_or_on_those_named():
    store("metadapt", 43), store("resnet12", 40), commit()
    store("metadapt", 48)
    both = {("resnet12", "resnet12"): 0, ("metadapt", "metadapt"): 5}
    assert differences("workspace", "HEAD") == differences("workspace", "HEAD@{0}") == both
    assert differences("metadapt", "HEAD") == {("metadapt", "metadapt"): 5}
    assert differences("HEAD", "metadapt") == {("metadapt", "metadapt"): -5}
    assert differences("metadapt@HEAD", "resnet12") == {("metadapt", "resnet12"): 3}


def test_the_spread_between_seeds_widens_the_interval_and_only_shared_seeds_count():
    store("metadapt", 30, seed=0), commit()
    edit_params(Path(), {"seeds": [2, 1, 0]})
    for seed in range(3):
        store("metadapt", 40 + 3 * seed, seed), store("resnet12", 40, seed)
    (row,) = rows(shotlab("compare", "metadapt", "resnet12", "--format", "csv"))
    assert (row["seeds"], float(row["ci95"])) == ("3", pytest.approx(7.45, abs=0.4))
    assert differences("metadapt", "HEAD") == {("metadapt", "metadapt"): 10}


def test_other_episodes_and_unknown_names_are_refused():
    store("metadapt", 43), store("resnet12", 40, episodes="other"), store("pixels", 30), commit()
    command(".", "git", "branch", "pixels")
    for second, message in (
        ("resnet12", "different episodes"),
        ("resnet", "has pixels, resnet12, metadapt"),
        ("pixels", "a method and a revision"),
        ("flip@HEAD", "no scores for flip@HEAD"),
    ):
        assert message in str(shotlab("compare", "metadapt", second).exception)


@pytest.mark.parametrize(
    ("form", "cell"),
    [("table", "  +0.00 ± 0.00  "), ("markdown", "| +0.00 ± 0.00 |"), ("latex", r"& +0.00 $\pm$")],
)
def test_each_format_names_its_episodes(form, cell):
    store("dag_uniform", 43)
    printed = shotlab("compare", "dag_uniform", "workspace", "--format", form).stdout
    assert cell in printed
    assert "on validation episodes" in printed
