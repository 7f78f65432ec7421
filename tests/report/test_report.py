"""The page and its tables."""

import contextlib

import pytest
from projects import ROOT, without_figures
from scored import DIFFICULTY, LAPTOP, results, store

from shotlab.core.lab import Lab
from shotlab.core.layout import Layout
from shotlab.core.storage import write_json
from shotlab.evaluation.scores import Scores, Series
from shotlab.methods.bsmall.paper import PAPER as BSMALL
from shotlab.methods.plan import Plan
from shotlab.report.bsmall import tables as sparse_tables
from shotlab.report.build import Report
from shotlab.report.leaderboard import boards
from shotlab.report.ranking import choice
from shotlab.report.table import Bold, Code, Table
from shotlab.report.tables import episodes


def test_a_sensor_model_that_lost_a_layer_is_marked(empty):
    best = {"step": 9, "val_mse": 4.25, "sparsity": 99, "bytes": 1e6}
    models = {"bsmall-centre": {"best": best, "lost_layers": ["2"]}}
    record = Layout("laptop", "sinusoid", "bsmall").record("sensors-ring", 0)
    write_json(record, "record", {"models": models})
    table = sparse_tables.sensors(results(BSMALL), "ring")
    assert "4.250 **(pruned away: layer 2)**" in str(table)


def test_a_table_in_latex_has_the_same_cells_with_nothing_left_active():
    table = Table([{"": "5% & α", Code("a_b"): "-0.29 ± 0.38"}, {Code("a_b"): Bold("no effect")}])
    assert table.latex().splitlines()[2:6] == [
        r" & \texttt{a\_b} \\",
        r"\midrule",
        r"5\% \& $\alpha$ & $-$0.29 $\pm$ 0.38 \\",
        r" & \textbf{no effect} \\",
    ]


@pytest.mark.parametrize("profile", ["laptop", "best_large", "omniglot"])
def test_a_committed_report_is_what_the_committed_scores_give(tmp_path, profile):
    with contextlib.chdir(ROOT), without_figures():
        Report(Plan(Lab.read(ROOT / f"profiles/{profile}.yaml"))).write(tmp_path)
    tables = [path.relative_to(tmp_path) for path in tmp_path.glob("tables/*")]
    for name in ("README.md", "results.csv", "claims.csv", *tables):
        assert (tmp_path / name).read_bytes() == (ROOT / "reports" / profile / name).read_bytes()


def test_a_ranking_that_best_wins_names_the_file_that_its_stage_writes(empty):
    scores = [Series("val", 5, shot, "accuracy", "same", [50.0, 52.0]) for shot in (1, 5)]
    Scores("fc100", "f", "best", 0, 1, False, scores).save(
        Layout("laptop", "fc100", "best").scores("best", 0)
    )
    chosen = choice(results(), "fc100").model
    assert str(chosen) == "artifacts/laptop/best/fc100/seed-0/readout/model.safetensors"


def test_the_page_says_which_methods_have_fewer_episodes(empty):
    store("resnet12", test=40)
    store("flip", test=40, count=50)
    assert episodes(results()).startswith(
        "On fc100 there are 400 test episodes; the first 50 for `flip`."
    )


def test_text_that_looks_like_markup_stays_text_in_latex_and_in_its_cell():
    table = Table([{"Class": "`a` | **b**"}])
    assert table.latex().splitlines()[4] == r"`a` | **b** \\"
    assert str(table).splitlines()[2] == r"| `a` \| **b** |"


def test_the_leaderboard_has_each_methods_cost_and_published_figure(empty):
    for seed, (seconds, milliseconds) in enumerate([(60, 2.0), (120, 4.0)]):
        trained = Layout("laptop", "fc100", "trained")
        for method, mean in {"ridge": 40, "baseline_plus": 45, "tim": 50}.items():
            series = [Series("test", 5, 1, "accuracy", "same", (mean + DIFFICULTY).tolist())]
            scores = Scores("fc100", "f", method, seed, 1200, method == "tim", series)
            scores.save(trained.scores(method, seed))
        write_json(trained.record("baseline_plus", seed), "record", {"seconds": seconds})
        timed = {"seconds": 999, "episode_ms_by_method": {"ridge": milliseconds}}
        write_json(trained.record("evaluate", seed), "record", timed)
    (board,) = boards(Plan(LAPTOP))
    first, ridge = board.inductive.rows
    (apart,) = board.transductive.rows
    assert (first["Method"], apart["Method"]) == (Code("baseline_plus"), Code("tim"))
    assert (ridge["Model"].text, ridge["Seeds"], ridge["Parameters"]) == (
        "baseline_plus",
        2,
        "1,200",
    )
    assert (ridge["Training (min)"], ridge["Episode (ms)"]) == ("1.5", "3.0")
    assert ridge["Published"] == "40.5 / 55.3 (ResNet-12, Lee et al. 2019)"
    assert not first["Published"]


def test_the_report_names_the_methods_that_have_one_seed_among_several(empty):
    for method, seed in [("resnet12", 0), ("resnet12", 1), ("metadapt", 0)]:
        store(method, seed=seed, test=40)
    assert Report(Plan(LAPTOP)).with_one_seed() == ["metadapt"]
