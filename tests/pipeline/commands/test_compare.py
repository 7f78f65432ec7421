"""`shotlab compare`, on scores with known differences."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from photos import rows, shotlab
from projects import ONLY_BASELINES, edit_params, make_lab, tiny
from scipy import stats

from shotlab.core.layout import Layout
from shotlab.core.storage import write_json
from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.commands.compare import plot

DIFFICULTY = np.random.default_rng(0).normal(0, 10, 200)


def store(method, mean, seed=0, episodes="same", branch=""):
    """Test scores are twice the validation scores."""
    values = mean + DIFFICULTY + np.random.default_rng([mean, seed]).normal(0, 1, 200)
    series = [
        Series(split, 5, 1, "accuracy", episodes, (factor * values).tolist())
        for split, factor in (("val", 1), ("test", 2))
    ]
    path = Layout("demo", "glyphs", branch).scores(method, seed)
    Scores("glyphs", "f", method, seed, 1, False, series).save(path)
    return values


def git(*words):
    subprocess.run(["git", *words], check=True, capture_output=True)


def commit():
    git("add", "--all")
    git("-c", "user.name=a", "-c", "user.email=a@a", "commit", "-m", "Score")


def differences(*words):
    found = rows(shotlab("compare", *words, "--format", "csv"))
    return {(r["method_a"], r["method_b"]): round(float(r["difference"])) for r in found}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listed = {"methods.main": ["pixels", "resnet12", "metadapt", "flip", "dag_all_ops"]}
    make_lab(tmp_path, tiny(ONLY_BASELINES | listed))
    git("init")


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


def test_seeds_that_were_not_trained_again_are_left_out_and_named():
    edit_params(Path(), {"seeds": [0, 1, 2, 3, 4]})
    for seed in range(5):
        store("metadapt", 43, seed), store("resnet12", 40, seed)
    commit(), store("metadapt", 48, 1)
    same, moved = rows(shotlab("compare", "workspace", "HEAD", "--format", "csv"))
    assert (float(moved["difference"]), moved["seeds"]) == (pytest.approx(5, abs=0.3), "1")
    assert moved["note"] == "left out as unchanged: seeds 0, 2, 3, 4"
    assert (float(same["difference"]), same["seeds"], same["note"]) == (0, "5", "")
    printed = shotlab("compare", "workspace", "HEAD").stdout
    assert "the same on both sides: seeds 0, 2, 3, 4 of metadapt." in printed
    assert differences("metadapt", "HEAD", "--seed", "0") == {("metadapt", "metadapt"): 0}
    assert differences("metadapt", "resnet12", "--seed", "1") == {("metadapt", "resnet12"): 8}
    assert "no scores for seed 7" in str(
        shotlab("compare", "metadapt", "HEAD", "--seed", 7).exception
    )


def test_stale_seeds_are_left_out_with_the_reason_and_a_commit_has_its_own_parameters(caplog):
    def pretrained(seed, steps):
        record = {"params": {"pretrain": {"steps": steps}}}
        write_json(Layout("demo", "glyphs").record("pretrain", seed), "record", record)

    edit_params(Path(), {"seeds": [0, 1], "pretrain.steps": 40})
    for seed in (0, 1):
        pretrained(seed, 40), store("resnet12", 40, seed), store("pixels", 30, seed)
    commit(), edit_params(Path(), {"pretrain.steps": 300})
    reason = "pretrain.steps is 300, and its model was trained with 40"
    assert f"seed 0 or 1: {reason}" in str(shotlab("compare", "resnet12", "HEAD").exception)
    assert differences("workspace", "HEAD") == {("pixels", "pixels"): 0}
    assert f"resnet12 on glyphs has no current scores for seed 0 or 1: {reason}" in caplog.text
    pretrained(0, 300), store("resnet12", 45, 0)
    (row,) = rows(shotlab("compare", "resnet12", "pixels", "--format", "csv"))
    assert (round(float(row["difference"])), row["seeds"]) == (15, "1")
    assert f"no current scores for seed 1: {reason}" in caplog.text


def test_an_error_that_diverged_has_a_count_and_no_figure():
    for name, first in {"a": 4.6e14, "b": 1.0}.items():
        series = [Series("val", 0, 5, "mse_at_5", "same", [first, 0.5, 0.2])]
        Scores("sinusoid", "f", name, 0, 1, False, series).save(Path(f"{name}.json"))
    assert shotlab("compare", "a.json", "b.json").stdout.count("diverged on 1 of 3 tasks") == 2


def test_other_episodes_and_unknown_names_are_refused():
    store("metadapt", 43), store("resnet12", 40, episodes="other"), store("pixels", 30), commit()
    git("branch", "pixels")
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
    store("dag_all_ops", 43)
    printed = shotlab("compare", "dag_all_ops", "workspace", "--format", form).stdout
    assert cell in printed
    assert "on validation episodes" in printed


def saved(path, mean, seed=0, shot=1, metric="accuracy", count=200):
    series = Series("val", 5, shot, metric, "same", (mean + DIFFICULTY[:count]).tolist())
    Scores("glyphs", "f", Path(path).parts[0].removesuffix(".json"), seed, 1, False, [series]).save(
        Path(path)
    )


def test_any_number_get_their_means_and_their_gains_over_the_last():
    values = store("metadapt", 43), store("flip", 45), store("resnet12", 40)
    found = rows(shotlab("compare", "metadapt", "flip", "resnet12", "--format", "csv"))
    assert [(r["name_a"], r["method_b"], r["best"]) for r in found] == [
        ("metadapt", "resnet12", "false"),
        ("flip", "resnet12", "true"),
        ("resnet12", "resnet12", "false"),
    ]
    for row, own in zip(found, values, strict=True):
        low, high = stats.ttest_1samp(own, 0).confidence_interval()
        expected = own.mean(), (high - low) / 2, (own - values[2]).mean()
        given = [float(row[name]) for name in ("mean_a", "ci95_a", "difference")]
        assert given == pytest.approx(expected, abs=1e-3)
    (pair,) = rows(shotlab("compare", "flip", "resnet12", "--format", "csv"))
    assert [*pair.items()] == [*found[1].items()][:-3]


@pytest.mark.parametrize(
    ("form", "mark"), [("table", " *"), ("markdown", "**"), ("latex", "textbf")]
)
@pytest.mark.parametrize(("metric", "best"), [("accuracy", "high"), ("mse_at_5", "low")])
def test_the_best_alone_is_marked(form, mark, metric, best):
    for name, mean in {"low": 40, "high": 50, "middle": 45}.items():
        saved(f"{name}.json", mean, metric=metric)
    printed = shotlab("compare", "low.json", "high.json", "middle.json", "--format", form).stdout
    (line,) = [line for line in printed.splitlines() if mark in line]
    assert best in line


def test_means_are_taken_on_the_episodes_that_all_have():
    saved("a.json", 40), saved("b.json", 41, count=3), saved("c.json", 42)
    found = rows(shotlab("compare", "a.json", "b.json", "c.json", "--format", "csv"))
    means = [float(row["mean_a"]) - DIFFICULTY[:3].mean() for row in found]
    assert means == pytest.approx([40, 41, 42], abs=1e-3)


def test_saved_scores_pair_with_a_projects_and_need_none():
    store("resnet12", 40), saved("mine.json", 44)
    assert differences("mine.json", "resnet12") == {("mine", "resnet12"): 4}
    assert "val episodes only" in str(
        shotlab("compare", "mine.json", "resnet12", "--test").exception
    )
    Path("params.yaml").unlink()
    for name, gain in {"ours": 2, "base": 0}.items():
        for seed, shot in [(0, 1), (1, 1), (0, 5), (1, 5)]:
            saved(f"{name}/{seed}-{shot}.json", 40 + gain * shot, seed, shot)
    found = rows(shotlab("compare", "ours/", "base/", "--format", "csv"))
    assert [(row["seeds"], float(row["difference"])) for row in found] == [("2", 2), ("2", 10)]
    saved("ours/again.json", 40)
    assert "repeats a task" in str(shotlab("compare", "ours/", "base/").exception)
    assert "no saved scores at x.json" in str(shotlab("compare", "x.json", "base/").exception)


def test_folders_of_imbalanced_scores_read_as_accuracies_and_name_a_missing_seed(caplog):
    for name, seeds in {"a": 3, "b": 2, "c": 3}.items():
        for seed in range(seeds):
            series = [Series("val", 5, 1, "accuracy_imbalanced", "same", [40.0, 50.0])]
            Scores("glyphs", "f", name, seed, 1, False, series).save(Path(name, f"{seed}.json"))
    shown = shotlab("compare", "a/", "b/", "c/").stdout
    assert "5-way 1-shot imbalanced gain" in shown
    assert "45.00 ±" in shown
    assert "lower is better" not in shown
    assert (
        caplog.text.count("has no scores") == caplog.text.count("b/ has no scores for seed 2") == 1
    )


def test_a_missing_seed_is_named(caplog):
    edit_params(Path(), {"seeds": [0, 1, 2]})
    store("metadapt", 43, 1), [store("resnet12", 40, seed) for seed in range(3)]
    message = "metadapt on glyphs has no scores for seed 0 or 2"
    assert differences("metadapt", "resnet12") == {("metadapt", "resnet12"): 3}
    for names in (["metadapt", "resnet12"], ["resnet12", "metadapt@workspace"], ["workspace"] * 2):
        caplog.clear()
        assert shotlab("compare", *names).exit_code == 0
        assert message in caplog.text


@pytest.fixture
def panel(monkeypatch):
    """Runs `compare --plot`, and gives the first panel."""

    def drawn(*names):
        figures = []
        monkeypatch.setattr(plot, "save_figure", lambda figure, _: figures.append(figure))
        assert shotlab("compare", *names, "--plot", "sweep.png").exit_code == 0
        return figures[0].axes[0]

    return drawn


def test_experiments_are_drawn_against_the_parameter_that_differs(panel):
    means = {}
    for name, rate, mean in [("c", 0.1, 41), ("a", 0.001, 43), ("b", 0.01, 46)]:
        edit_params(Path(), {"search.lr": rate})
        means[rate] = store("metadapt", mean).mean()
        commit(), git("tag", name)
    axes = panel("c", "a", "b")
    assert (axes.get_xlabel(), axes.get_xscale()) == ("search.lr", "log")
    assert axes.lines[0].get_xydata() == pytest.approx(np.array(sorted(means.items())))
    assert "metadapt@b" in shotlab("compare", "c", "a", "b").stdout


def test_methods_are_drawn_against_their_option_over_a_baseline_of_another_kind(panel):
    variants = {f"tim_{steps}": {"head": "tim", "steps": steps} for steps in (10, 30)}
    edit_params(Path(), {"heads": variants, "methods.main": ["resnet12", "pixels", *variants]})
    for name in variants:
        store(name, 43, branch="heads")
    level, _ = store("resnet12", 40).mean(), store("pixels", 30)
    axes = panel(*variants, "resnet12")
    assert (axes.get_xlabel(), [*axes.lines[0].get_xdata()]) == ("steps", [10, 30])
    assert axes.lines[-1].get_ydata()[0] == pytest.approx(level)
    assert [*panel("tim_10", "pixels").lines[0].get_xdata()] == ["tim_10", "pixels"]


def test_the_plot_is_written_as_its_suffix_says():
    saved("a.json", 40), saved("b.json", 41)
    shotlab("compare", "a.json", "b.json", "--plot", "figures/sweep.pdf")
    assert Path("figures/sweep.pdf").read_bytes().startswith(b"%PDF")
    assert ".png or .pdf" in str(shotlab("compare", "a.json", "--plot", "sweep.txt").exception)
