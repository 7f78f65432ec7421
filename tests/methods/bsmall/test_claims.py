"""B-SMALL's effects and checks, on made-up results with known answers."""

import re
from dataclasses import replace

import numpy as np
import pytest
import scored
from scored import DIFFICULTY

from shotlab.core.layout import Layout
from shotlab.core.storage import read_json, write_json
from shotlab.evaluation.scores import Scores, Series
from shotlab.report.bsmall import models, tables
from shotlab.report.exports import results_csv
from shotlab.report.results import Setting
from shotlab.report.table import Code

FEW = {"classes": 16, "images": 30}
LAB = {
    "bsmall.settings.cifar_fs": [{"way": 5, "shot": 1}, {"way": 5, "shot": 5}],
    "bsmall_variants": {
        "few_maml": {"method": "maml", "changes": FEW},
        "few_dropout": {"method": "maml", "changes": FEW | {"unit_dropout": 0.1}},
        "few_bsmall": {"method": "bsmall", "changes": FEW},
        "maml_90": {"method": "maml", "changes": {"sparsity": 90, "prune_at": 0.5}},
        "bsmall_90": {"method": "bsmall", "changes": {"sparsity": 90}},
        "maml_again": {"method": "maml", "changes": {"inner_steps": 1}},
        "bsmall_again": {"method": "bsmall", "changes": {"inner_steps": 1}},
    },
}


def results(changes=None):
    return scored.results(LAB | (changes or {}))


def findings(paper, changes=None):
    return scored.findings(paper, LAB | (changes or {}))


@pytest.fixture(autouse=True)
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(method, seed, values, dataset="cifar_fs", branch="bsmall"):
    """`values` is by split, way, shot and metric."""
    series = [Series(*key, "same", list(each)) for key, each in values.items()]
    scores = Scores(dataset, "f", method, seed, 1, True, series)
    scores.save(Layout("laptop", dataset, branch).scores(method, seed))


def trained(method, seed, accuracy, branch="bsmall", train=70, steps=900, shot=1, **changes):
    """A model that passes every check, but for `changes` to the last point of its curve."""
    means = {("test", "accuracy"): accuracy, ("train", "accuracy"): train, ("val", "accuracy"): 50}
    means |= {("train", "loss"): 1, ("val", "loss"): train / 35}
    values = {
        (split, 5, shot, metric): mean + DIFFICULTY for (split, metric), mean in means.items()
    }
    store(method, seed, values, branch=branch)
    late = {"val_accuracy": 50, "log_sigma": -5, "drowned": 40, "sparsity": 37}
    curve = [late | {"step": 0, "log_sigma": -6, "sparsity": 0}, late | {"step": 600}]
    curve.append(late | {"step": steps} | changes)
    name = f"5way-{shot}shot"
    record = {"params": {name: {}}, "models": {name: {"curve": curve, "best": curve[-1]}}}
    write_json(Layout("laptop", "cifar_fs", branch).record(method, seed), "record", record)


def finding(claim, shot=1, changes=None):
    wanted, every = (claim, "cifar_fs", 5, shot), findings("bsmall", changes)
    return next(one for one in every if (one.claim.name, *one.setting[:3]) == wanted)


def test_planted_effects_are_found_with_their_signs():
    for seed in (0, 1, 2):
        trained("maml", seed, 56)
        trained("bsmall", seed, 58, train=63)
        store("bsmall_unpruned", seed, {("test", 5, 1, "accuracy"): 60 + DIFFICULTY})
        for name, accuracy, train in (
            ("few_maml", 40, 95),
            ("few_dropout", 44, 70),
            ("few_bsmall", 42, 80),
            ("maml_90", 45, 50),
            ("bsmall_90", 46, 50),
            ("maml_again", 57, 70),
            ("bsmall_again", 54, 56),
        ):
            trained(name, seed, accuracy, "bsmall_variants", train)
    found = {
        one.claim.name: (one.measured.mean, one.verdict)
        for one in findings("bsmall")
        if one.measured
    }
    assert found == {
        "bsmall_vs_maml": (pytest.approx(2), "gain"),
        "bsmall_sparsity": (pytest.approx(-2), "loss"),
        "bsmall_smaller_gap": (pytest.approx(0.2), "gain"),
        "few_bsmall_vs_few_maml": (pytest.approx(2), "gain"),
        "few_bsmall_smaller_gap": (pytest.approx(15), "gain"),
        "few_bsmall_vs_few_dropout": (pytest.approx(-2), "loss"),
        "bsmall_90_vs_maml_90": (pytest.approx(1), "gain"),
        "bsmall_again_vs_maml_again": (pytest.approx(-3), "loss"),
        "bsmall_again_vs_maml_again_smaller_gap": (pytest.approx(0.4), "gain"),
    }


@pytest.mark.parametrize(
    ("main", "other", "failed"), [(50, 56, []), (56, 50, ["maml_again_trained"])]
)
def test_another_recipe_is_checked_by_its_own_maml_and_set_beside_the_paper(main, other, failed):
    trained("maml", 0, main)
    trained("maml_again", 0, other, "bsmall_variants")
    trained("bsmall_again", 0, 58, "bsmall_variants")
    found = finding("bsmall_again_vs_maml_again")
    assert (found.failed, found.paper, found.primary) == (failed, 0.5, False)
    rows = [row for row in tables.images(results()).rows if row["Published MAML"] == "59.30"]
    shown = [float(row[Code("maml")].split()[0]) - DIFFICULTY.mean() for row in rows]
    assert shown == pytest.approx([main, other], abs=0.01)


def test_a_variant_with_another_recipe_has_no_rival():
    found = results({"bsmall_variants.bsmall_again.changes": {"inner_steps": 2}})
    assert models.other_recipes(found) == []
    changes = {"inner_steps": 1, "dropout.kl_weight": 0.1}
    paired = models.other_recipes(results({"bsmall_variants.bsmall_again.changes": changes}))
    assert {(ours.name, theirs.name) for ours, theirs in paired} == {("bsmall_again", "maml_again")}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"bsmall.methods": ["bsmall"]},
        {"bsmall.methods": ["maml"]},
        {
            "bsmall.datasets": ["cifar_fs", "mini_imagenet", "mini_imagenet_84"],
            "bsmall.settings.mini_imagenet": [{"way": 5, "shot": 1}],
        },
    ],
)
def test_table_1_is_filled_by_the_copy_of_mini_imagenet_that_has_the_papers_size(changes):
    of_table = (one for one in findings("bsmall", changes) if one.claim.source == "Table 1")
    assert {one.setting.dataset for one in of_table} == {"mini_imagenet_84"}
    row = tables.images(found := results(changes)).rows[0]
    assert (row["Data set"], row["Published MAML"]) == ("mini_imagenet_84", "46.30")
    assert found.dataset_for("mini_imagenet") == "mini_imagenet"
    assert not found.synthetic


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({}, []),
        ({"data.mini_imagenet_84.size": 42}, [("mini_imagenet_84", "mini_imagenet", 84)]),
        (
            {
                "data.glyphs": {"size": 32},
                "bsmall.datasets": ["glyphs"],
                "bsmall.settings": {"glyphs": [{"way": 5, "shot": 1}]},
            },
            [("glyphs", "cifar_fs", 32)],
        ),
    ],
)
def test_the_table_says_whose_published_figures_stand_beside_other_images(changes, named):
    assert [*models.stand_ins(results(changes))] == named


@pytest.mark.parametrize(
    ("claim", "of_maml", "of_bsmall", "failed"),
    [
        ("bsmall_vs_maml", {}, {"steps": 1200}, "equal_steps"),
        ("bsmall_vs_maml", {"accuracy": 54}, {}, "maml_trained"),
        ("bsmall_vs_maml", {}, {"log_sigma": -5.9}, "bsmall_sigma_moved"),
        ("bsmall_smaller_gap", {"train": 59}, {}, "maml_overfits"),
        ("bsmall_sparsity", {}, {"drowned": 47}, "sparsity_settled"),
    ],
)
def test_each_check_can_fail_by_itself(claim, of_maml, of_bsmall, failed):
    trained("maml", 0, **{"accuracy": 56} | of_maml)
    trained("bsmall", 0, 58, **of_bsmall)
    store("bsmall_unpruned", 0, {("test", 5, 1, "accuracy"): 58 + DIFFICULTY})
    assert (finding(claim).failed, finding(claim).verdict) == ([failed], "not tested")


def test_a_sparsity_that_was_set_does_not_test_what_pruning_costs():
    trained("bsmall", 0, 58)
    accuracy = {("test", 5, 1, "accuracy"): 58 + DIFFICULTY}
    store("bsmall_unpruned", 0, accuracy)
    store("bsmall", 0, accuracy | {("model", 5, 1, "sparsity"): [37.0]})
    assert finding("bsmall_sparsity").failed == []
    chosen = {"bsmall.settings.cifar_fs": [{"way": 5, "shot": 1, "sparsity": 37}]}
    assert finding("bsmall_sparsity", changes=chosen).failed == ["sparsity_measured"]
    shown = tables.images(found := results(chosen)).rows[-2]
    assert (str(shown["Measured sparsity"]), shown["Pruned to (set)"]) == ("40.0", "37")
    assert models.note(found, Setting("cifar_fs", 5, 1, "sparsity"), "bsmall")


def test_a_setting_that_moves_to_its_own_stage_leaves_its_old_scores_and_records_behind():
    trained("bsmall", 0, 40, drowned=10)
    trained("bsmall", 0, 58, "bsmall/5way-1shot")
    moved = [{"way": 5, "shot": 5}, {"way": 5, "shot": 1, "own_stage": True}]
    found, setting = results({"bsmall.settings.cifar_fs": moved}), Setting("cifar_fs", 5, 1)
    mean = found.mean(setting, "bsmall")
    assert (mean.mean, mean.seeds) == (pytest.approx(58 + DIFFICULTY.mean()), 1)
    assert [one["best"]["drowned"] for one in models.models(found, setting, "bsmall")] == [40]


@pytest.mark.parametrize(
    ("train", "val", "underfits"), [(1, 1.8, False), (1.8, 2.2, True), (1, 2.2, False)]
)
def test_a_smaller_gap_with_a_higher_validation_loss_is_called_underfitting(train, val, underfits):
    for method, losses in {"maml": (1, 2), "bsmall": (train, val)}.items():
        by_split = zip(("train", "val"), losses, strict=True)
        store(method, 0, {(split, 5, 1, "loss"): loss + DIFFICULTY for split, loss in by_split})
    assert ("underfitting" in finding("bsmall_smaller_gap").note) == underfits


def test_sparsities_are_compared_within_a_seed_by_the_papers_rule_and_at_equal_steps():
    trained("bsmall", 0, 58)
    file = Layout("laptop", "cifar_fs", "bsmall").record("bsmall", 0)
    trained("bsmall", 1, 58, drowned=90)
    record = read_json(file, "record")
    last = {"step": 1200, "log_sigma": -5, "drowned": 30, "sparsity": 34}
    record["models"]["5way-5shot"], record["params"]["5way-5shot"] = (
        {"curve": [last], "best": last},
        {},
    )
    write_json(file, "record", record)
    falls = finding("bsmall_sparsity_falls", 5)
    assert (falls.measured.mean, falls.measured.seeds) == (10, 1)
    assert "equal_steps" in falls.failed


def test_the_ratio_of_errors_has_the_interval_of_a_bootstrap():
    generator = np.random.default_rng(0)
    theirs = generator.exponential(0.1, 600)
    ours = theirs * generator.uniform(0.2, 1, 600)
    for method, errors in (("maml", theirs), ("bsmall", ours)):
        store(method, 0, {("test", 0, 10, "mse_at_10"): errors}, "sinusoid")
    found = models.reduction(results(), Setting("sinusoid", 0, 10, "mse_at_10"), "bsmall", "maml")
    drawn = generator.integers(600, size=(4000, 600))
    again = 100 * (1 - ours[drawn].mean(1) / theirs[drawn].mean(1))
    assert found.mean == pytest.approx(100 * (1 - ours.mean() / theirs.mean()))
    assert found.ci95 == pytest.approx(1.96 * again.std(), rel=0.05)


@pytest.mark.parametrize("error", [np.inf, 4.6e14, 208.0])
def test_many_tasks_that_diverge_are_counted_and_give_no_figure_and_no_verdict(error):
    for seed in (0, 1, 2):
        for method, first in (("maml", error if seed else 40), ("bsmall", 1)):
            store(method, seed, {("test", 0, 5, "mse_at_10"): [first, 0.5, 0.2]}, "sinusoid")
    (found,) = (one for one in findings("bsmall") if one.measured)
    said = "diverged on 2 of 9 tasks"
    assert (found.note, found.verdict) == (f"maml {said}", "not tested")
    row = tables.sinusoids(results(), last=True).rows[0]
    assert [*row.values()][2:5:2] == [said, said]
    assert re.search(f"maml,,5,mse_at_10,inf,.*,{said}", results_csv(results(), lambda *_: ""))


def test_where_few_tasks_diverge_the_medians_give_a_verdict():
    theirs = np.linspace(0.1, 0.5, 201)
    for seed in (0, 1, 2):
        for method, errors in (("maml", [*theirs[:-1], np.inf]), ("bsmall", theirs / 2)):
            store(method, seed, {("test", 0, 5, "mse_at_10"): errors}, "sinusoid")
    (found,) = (one for one in findings("bsmall") if one.measured)
    assert (found.measured.mean, found.measured.diverged) == (pytest.approx(50), 0)
    assert found.note == "maml diverged on 3 of 603 tasks; by median errors"
    passed = replace(found, checks=[])
    assert (passed.verdict, passed.paper, passed.against_paper) == ("gain", 22.5, "")
    assert "maml_trained" not in found.failed
    row = tables.sinusoids(results(), last=True).rows[0]
    assert [*row.values()][2:4] == ["median 0.300; diverged on 3 of 603 tasks", "median 0.150"]


def test_each_row_of_table_3_has_the_one_models_sparsity_beside_the_published_range():
    values = {("test", 0, shot, "mse_at_10"): [0.1, 0.2] for shot in (5, 10, 20)}
    store("bsmall", 0, values | {("model", 0, 10, "sparsity"): [31.5]}, "sinusoid")
    rows = tables.sinusoids(results(), last=True).rows
    found = [(row["K"], row["Measured sparsity"], row["Published sparsity"]) for row in rows]
    assert found == [(shot, "31.5", "18 to 27") for shot in (5, 10, 20)]


def test_the_range_of_single_episodes_is_set_beside_the_published_gain():
    for method, values in (("maml", np.full(41, 50.0)), ("bsmall", np.arange(28.0, 69))):
        store(method, 0, {("test", 5, 1, "accuracy"): values})
    (row,) = tables.single_episodes(results()).rows
    assert [*row.values()][2:] == ["-2.00", "11.8", "-21.0 to +17.0", "+0.50", "44"]
