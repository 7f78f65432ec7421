"""The report's pages and tables."""

import contextlib
import io
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from projects import ROOT
from scored import DIFFICULTY, results, store

from shotlab.core.layout import Layout
from shotlab.core.storage import read_json, write_json
from shotlab.evaluation.scores import Scores, Series
from shotlab.pipeline.checks import load_plan
from shotlab.report.bsmall import tables as sparse_tables
from shotlab.report.build import Report
from shotlab.report.leaderboard import boards
from shotlab.report.ranking import choice
from shotlab.report.statistics import estimate
from shotlab.report.table import Bold, Code, Table, interval


def committed(name):
    """A file of the laptop report, which the first test holds to the committed scores."""
    return (ROOT / "reports" / "laptop" / name).read_text(encoding="utf-8")


def cells(page, first):
    """The rows that have a cell with that text."""
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines())
    return [row for row in rows if first in row]


@pytest.mark.parametrize("profile", ["laptop", "best_large", "omniglot"])
def test_a_committed_report_is_what_the_committed_scores_give(tmp_path, profile):
    with contextlib.chdir(ROOT), mock.patch("shotlab.report.build.save_figure"):
        report = Report(load_plan(Path(f"profiles/{profile}.yaml")))
        report.write(tmp_path)
    assert report.results.left_out() == []
    folder, names = ROOT / "reports" / profile, (tmp_path / ".written").read_text().split()
    assert all((folder / name).exists() for name in names)
    for name in [".written", *(name for name in names if not name.startswith("figures/"))]:
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes(), name


def test_the_first_page_is_short_with_the_verdicts_and_then_the_papers_tables_in_order():
    page = committed("README.md")
    assert len(page.splitlines()) < 120
    assert re.findall(r"^(?:## |\*\*)(Verdicts|MetAdapt|B-SMALL|Tables? \d)", page, re.M) == [
        *("Verdicts", "MetAdapt", "Table 2", "Table 3", "Table 4", "Table 5"),
        *("B-SMALL", "Tables 1", "Table 3"),
    ]


@pytest.mark.parametrize("page", sorted(ROOT.glob("reports/laptop/*.md")), ids=lambda one: one.name)
def test_a_page_has_no_absurd_figure_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert not re.search(r"\d{5}\.\d|\b(nan|inf|None)\b", text)
    assert all((page.parent / file).exists() for file in re.findall(r"\]\(([^)#]+)", text))


def test_every_committed_sparsity_of_bsmall_is_measured():
    rows = pd.read_csv(io.StringIO(committed("results.csv")), keep_default_na=False)
    notes = rows.query("metric == 'sparsity' and method == 'bsmall'")["note"]
    assert set(notes) == {""}


def test_every_study_has_a_row_and_a_figure():
    page = committed("studies.md")
    studies = [*ROOT.glob("results/laptop/**/tune*.json"), *ROOT.glob("results/laptop/**/tune/*")]
    studies = [file for file in studies if read_json(file, "record").get("trials")]
    assert page.count("](figures/study_") == page.count("\n| ") - 1 == len(studies) > 0


def test_a_mean_of_fewer_episodes_than_others_in_its_column_is_marked():
    many, few = (interval(estimate(np.full((1, count), 40.0))) for count in (2000, 600))
    table = Table([{"A": many, "B": few}, {"A": Bold(few), "B": few}])
    note = "Over fewer episodes than others in its column: † 600."
    assert [line.count("†") for line in str(table).splitlines()[2:4]] == [0, 1]
    assert "**40.00 ± 0.00** † |" in str(table)
    assert str(table).endswith(f"\n\n{note}")
    assert table.plain().endswith(note)
    assert table.latex().count(r"\dag{}") == 2
    assert "†" not in str(Table([{"A": many, "B": few}]))


def test_a_sensor_model_that_lost_a_layer_is_marked(empty):
    best = {"step": 9, "val_mse": 4.25, "sparsity": 99, "bytes": 1e6}
    models = {"bsmall-centre": {"best": best, "lost_layers": ["2"]}}
    record = Layout("laptop", "sinusoid", "bsmall").record("sensors-ring", 0)
    write_json(record, "record", {"models": models, "params": {}})
    table = sparse_tables.sensors(results(), "ring")
    assert "4.250 **(pruned away: layer 2)**" in str(table)


def test_a_table_in_latex_has_the_same_cells_with_nothing_left_active():
    table = Table([{"": "5% & α", Code("a_b"): "-0.29 ± 0.38"}, {Code("a_b"): Bold("no effect")}])
    assert table.latex().splitlines()[2:6] == [
        r" & \texttt{a\_b} \\",
        r"\midrule",
        r"5\% \& $\alpha$ & $-$0.29 $\pm$ 0.38 \\",
        r" & \textbf{no effect} \\",
    ]


def test_a_ranking_that_best_wins_names_the_file_that_its_stage_writes(empty):
    scores = [Series("val", 5, shot, "accuracy", "same", [50.0, 52.0]) for shot in (1, 5)]
    Scores("fc100", "f", "best", 0, 1, False, scores).save(
        Layout("laptop", "fc100", "best").scores("best", 0)
    )
    chosen = choice(results(), "fc100").model
    assert str(chosen) == "artifacts/laptop/best/fc100/seed-0/readout/model.safetensors"


def test_text_that_looks_like_markup_stays_text_in_latex_and_in_its_cell():
    table = Table([{"Class": "`a` | **b**"}])
    assert table.latex().splitlines()[4] == r"`a` | **b** \\"
    assert str(table).splitlines()[2] == r"| `a` \| **b** |"


def test_the_leaderboard_ranks_like_with_like_and_has_each_methods_cost(empty):
    trained = Layout("laptop", "fc100", "trained")
    means = {"ridge": 40, "baseline_plus": 45, "tim": 50, "anil": 46, "feat": 47, "fomaml": 60}
    for seed, (seconds, milliseconds) in enumerate([(60, 2.0), (120, 4.0)]):
        for method, mean in means.items():
            series = [Series("test", 5, 1, "accuracy", "same", (mean + DIFFICULTY).tolist())]
            scores = Scores("fc100", "f", method, seed, 1200, method == "tim", series)
            scores.save(trained.scores(method, seed))
        for name, factor in {"baseline_plus": 1, "anil": 1, "feat": 2, "fomaml": 10}.items():
            write_json(trained.record(name, seed), "record", {"seconds": factor * seconds})
        timed = {"seconds": 999, "episode_ms_by_method": {"ridge": milliseconds}}
        write_json(trained.record("evaluate", seed), "record", timed)
    store("best", branch="best", test=70)
    store("resnet12", test=44)
    on_conv4 = {head: {"backbone": "baseline_plus"} for head in ("ridge", "tim")}
    found = dict(boards(results({"heads": on_conv4}), "fc100"))
    names = {title: re.findall(r"^\| `(\w+)`", str(table), re.M) for title, table in found.items()}
    assert names == {
        "Heads on the network of `baseline_plus`": ["baseline_plus", "ridge"],
        "Conv-4 with 32 filters, after 1.5 to 3.0 minutes of training": [
            *("feat", "anil", "baseline_plus")
        ],
        "Not ranked": ["resnet12", "fomaml", "tim", "best"],
    }
    plain, ridge = found["Heads on the network of `baseline_plus`"].rows
    assert (ridge["Seeds"], ridge["Parameters"]) == (2, "1,200")
    assert (ridge["Training (min)"], ridge["Episode (ms)"]) == ("1.5", "3.0")
    assert ridge["Published"] == "40.5 / 55.3 (ResNet-12, Lee et al. 2019)"
    assert not plain["Published"]


def test_the_placeholders_of_an_earlier_release_are_passed_over(empty):
    store("resnet12", test=40)
    Layout("laptop", "fc100").record("search", 0).write_text('{"skipped": true}\n')
    Path("results/laptop/plan.json").write_text('{"params": "0", "unneeded": {}}\n')
    found = results()
    assert ([*found.scores], found.records) == ([("fc100", "resnet12")], {})
