import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from projects import ROOT, without_figures

from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores, Series
from shotlab.evaluation.statistics import estimate
from shotlab.pipeline.checks import load_project
from shotlab.pipeline.layout import Layout
from shotlab.report.book import Setting
from shotlab.report.bsmall import claims as sparse_claims
from shotlab.report.bsmall import tables as sparse_tables
from shotlab.report.bsmall.results import SparseResults
from shotlab.report.build import build
from shotlab.report.cells import markdown
from shotlab.report.claims import findings
from shotlab.report.exports import claims_csv
from shotlab.report.findings import Claim, Finding, in_words
from shotlab.report.latex import from_markdown
from shotlab.report.ranking import choice
from shotlab.report.results import Results
from shotlab.report.tables import episodes
from shotlab.storage import write_json

LAPTOP = load_project(ROOT / "profiles" / "laptop.yaml")
# Episodes differ far more than methods do, so only a paired interval can tell methods apart.
DIFFICULTY = np.random.default_rng(0).normal(0, 10, 400)


def store(method, episodes="same", count=400, **means):
    noise = np.random.default_rng(len(method)).normal(0, 1, count)
    series = [
        Series(split, 5, 1, "accuracy", episodes, (mean + DIFFICULTY[:count] + noise).tolist())
        for split, mean in means.items()
    ]
    Scores("fc100", "f", method, 0, 1, False, series).save(
        Layout("laptop", "fc100").scores(method, 0)
    )


@pytest.fixture
def empty(tmp_path):
    with contextlib.chdir(tmp_path):
        yield


def test_claims_are_paired_and_oriented_towards_the_papers_method(empty):
    store("resnet12", test=40)
    store("dag_all_ops", test=42)
    store("controllers_shuffled", test=41)
    store("controllers", test=41)
    store("flip", test=41.5)
    store("dag_uniform", test=39.7, train=90, val=35)
    store("dag_second_order", test=40, train=88, val=36)
    claims = pd.read_csv(io.StringIO(claims_csv(findings(Results(LAPTOP)))))
    assert ",".join(claims.columns[:8]) == "claim,dataset,way,shot,paper,measured,ci95,verdict"
    rows = claims.query("shot == 1 and dataset == 'fc100'").set_index("claim")
    expected = {
        "uniform_dag": (-0.3, -0.3, "consistent"),
        "more_operations": (0.07, 2, "supported"),
        "controllers": (2.02, -1, "contradicted"),
        "smaller_gap": (np.nan, 3, "supported"),
        "finetune": (0.22, np.nan, "not run"),
    }
    for name, (paper, measured, verdict) in expected.items():
        assert rows.loc[name, "paper"] == pytest.approx(paper, nan_ok=True)
        assert rows.loc[name, "measured"] == pytest.approx(measured, abs=0.2, nan_ok=True)
        assert rows.loc[name, "verdict"] == verdict
    assert rows["ci95"].max() < 0.25


def test_a_method_with_fewer_episodes_is_paired_on_those(empty):
    store("dag_all_ops", test=40)
    store("alpha_oracle", test=45, count=50)
    gain = Results(LAPTOP).difference(Setting("fc100", 5, 1), "alpha_oracle", "dag_all_ops")
    assert (gain.episodes, gain.mean) == (50, pytest.approx(5, abs=0.5))
    assert gain.ci95 < 0.6


def test_scores_from_different_episodes_are_not_paired(empty):
    store("resnet12", test=40)
    store("metadapt", "other", test=40)
    with pytest.raises(ShotlabError, match="different episodes"):
        findings(Results(LAPTOP))


def store_sparse(dataset, method, seed, means):
    """`means` is by split, way, shot and metric."""
    series = [
        Series(*key, "same", [mean] if key[0] == "model" else (mean + DIFFICULTY).tolist())
        for key, mean in means.items()
    ]
    Scores(dataset, "f", method, seed, 1, True, series).save(
        Layout("laptop", dataset, "bsmall").scores(method, seed)
    )


def test_bsmalls_claims_are_positive_where_it_is_better_sparser_or_overfits_less(empty):
    for method, accuracy, train, val, mse in (
        ("maml", 40, 1, 2, 0.5),
        ("bsmall", 43, 1.2, 1.9, 0.3),
    ):
        images = {
            ("test", 5, 1, "accuracy"): accuracy,
            ("train", 5, 1, "loss"): train,
            ("val", 5, 1, "loss"): val,
            ("model", 5, 1, "sparsity"): 50,
            ("model", 5, 5, "sparsity"): 30,
        }
        store_sparse("cifar_fs", method, 0, images)
        for seed in (0, 1, 2):
            store_sparse("sinusoid", method, seed, {("test", 0, 5, "mse_at_10"): mse})
    found = {
        (finding.claim.name, *finding.setting[:3]): (finding.measured.mean, finding.verdict)
        for finding in sparse_claims.findings(SparseResults(LAPTOP))
        if finding.measured
    }
    assert found == {
        ("bsmall_vs_maml", "cifar_fs", 5, 1): (pytest.approx(3), "supported"),
        ("bsmall_vs_maml", "sinusoid", 0, 5): (pytest.approx(0.2), "supported"),
        ("bsmall_sparsity", "cifar_fs", 5, 1): (50, "supported"),
        ("bsmall_sparsity", "cifar_fs", 5, 5): (30, "smaller"),
        ("bsmall_sparsity_falls", "cifar_fs", 5, 5): (20, "supported"),
        ("bsmall_smaller_gap", "cifar_fs", 5, 1): (pytest.approx(0.3), "supported"),
    }


@pytest.mark.parametrize(("step", "note"), [(600, ""), (900, "checkpoints of different steps")])
def test_sparsities_from_different_steps_are_marked(empty, step, note):
    models = {"5way-1shot": {"best": {"step": 600}}, "5way-5shot": {"best": {"step": step}}}
    record = Layout("laptop", "cifar_fs", "bsmall").record("bsmall", 0)
    write_json(record, "record", {"models": models})
    found = sparse_claims.findings(SparseResults(LAPTOP))
    assert next(one for one in found if one.claim.name == "bsmall_sparsity_falls").note == note


def test_a_sensor_model_that_lost_a_layer_is_marked(empty):
    best = {"step": 9, "val_mse": 4.25, "sparsity": 99, "bytes": 1e6}
    models = {"bsmall-centre": {"best": best, "lost_layers": ["2"]}}
    record = Layout("laptop", "sinusoid", "bsmall").record("sensors-ring", 0)
    write_json(record, "record", {"models": models})
    table = sparse_tables.sensors(SparseResults(LAPTOP), "ring")
    assert "4.250 **(pruned away: layer 2)**" in table


def test_a_table_in_latex_has_the_same_cells_with_nothing_left_active():
    table = markdown([{"": "5% & α", "`a_b`": "-0.29 ± 0.38"}, {"`a_b`": "**no effect**"}])
    assert from_markdown(table).splitlines()[2:6] == [
        r" & \texttt{a\_b} \\",
        r"\midrule",
        r"5\% \& $\alpha$ & $-$0.29 $\pm$ 0.38 \\",
        r" & \textbf{no effect} \\",
    ]


def test_the_committed_report_is_what_the_committed_scores_give(tmp_path):
    with contextlib.chdir(ROOT), without_figures():
        build(Results(LAPTOP), SparseResults(LAPTOP), tmp_path)
    tables = [path.relative_to(tmp_path) for path in tmp_path.glob("tables/*")]
    for name in ("README.md", "results.csv", "claims.csv", *tables):
        assert (tmp_path / name).read_bytes() == (ROOT / "reports/laptop" / name).read_bytes()


def answered(tasks, also_none):
    """Each task is the paper's effect and ours, which is good to about ± 0.3."""
    claim = Claim("a", "A helps", "", "fc100", "a", "b", also_none)
    noise = np.resize([-3.0, 3.0], (1, 400))
    return in_words(
        [
            Finding(claim, Setting("fc100", 5, shot), paper, estimate(ours + noise))
            for shot, (paper, ours) in enumerate(tasks, 1)
        ]
    )


@pytest.mark.parametrize(
    ("tasks", "answer"),
    [
        ([(2.0, 2.0), (1.0, 1.5)], "Holds."),
        ([(2.0, 2.0), (-0.1, 0.0)], "Holds."),
        ([(2.0, 2.0), (-0.1, 1.0)], "Holds in part."),
        ([(2.0, 1.0), (2.0, -1.0)], "Holds in part."),
        ([(2.0, 0.0), (2.0, -1.0)], "Does not hold."),
        ([(0.2, 0.0)], "Too close to tell."),
    ],
)
def test_a_claim_has_one_answer_over_its_tasks(tasks, answer):
    assert answered(tasks, also_none=True) == f"- **{answer}** A helps, on fc100."


def test_a_task_that_the_paper_loses_says_nothing_of_a_claim_to_win():
    assert answered([(2.0, 2.0), (-3.0, 1.0)], also_none=False).startswith("- **Holds.**")
    assert not answered([(-3.0, -3.0)], also_none=False)


def test_a_ranking_that_best_wins_names_the_file_that_its_stage_writes(empty):
    scores = [Series("val", 5, shot, "accuracy", "same", [50.0, 52.0]) for shot in (1, 5)]
    Scores("fc100", "f", "best", 0, 1, False, scores).save(
        Layout("laptop", "fc100", "best").scores("best", 0)
    )
    chosen = choice(Results(LAPTOP), "fc100").model
    assert str(chosen) == "artifacts/laptop/best/fc100/seed-0/readout/model.safetensors"


def test_the_page_says_which_methods_have_fewer_episodes(empty):
    store("resnet12", test=40)
    store("flip", test=40, count=50)
    assert episodes(Results(LAPTOP)).startswith(
        "On fc100 there are 400 test episodes; the first 50 for `flip`."
    )
