"""Other ways, imbalanced queries and another data set, in one run."""

import numpy as np
import pandas as pd
import pytest
from projects import ONLY_BASELINES, new_project, plan_of, run_all, run_report

import shotlab
from shotlab.data.episodes import sample_episodes
from shotlab.data.params import ImbalancedShape
from shotlab.errors import ShotlabError
from shotlab.pipeline.checks import check_episodes

ALSO = {"ways": [3], "imbalance": 2.0, "datasets": ["symbols"]}
LISTED = ONLY_BASELINES | {
    "methods.main": ["resnet12", "soft_kmeans"],
    "evaluate.queries": 3,
    "also_score": ALSO,
}


def test_imbalanced_queries_have_a_dirichlets_spread_and_their_own_classes_images():
    classes = list(np.arange(800).reshape(8, 100))
    shape = ImbalancedShape(way=5, shot=2, queries=15, imbalance=2.0)
    episodes = sample_episodes(classes, shape, 0, range(1000), extra=1)
    chosen = episodes.support[:, ::2] // 100
    assert (np.take_along_axis(chosen, episodes.query_labels, 1) == episodes.query // 100).all()
    every = np.hstack([episodes.support, episodes.query, episodes.extra])
    assert {len(set(rows)) for rows in every} == {10 + 75 + 5}
    shares = np.array([np.bincount(one, minlength=5) for one in episodes.query_labels]) / 75
    assert shares.mean(0) == pytest.approx(0.2, abs=0.012)
    assert shares.var() == pytest.approx(0.2 * 0.8 / (5 * 2 + 1), rel=0.08)


@pytest.mark.slow
def test_each_protocol_has_the_scores_of_the_same_episodes_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(new_project(tmp_path, LISTED))
    run_report(run_all(tmp_path))
    rows = pd.read_csv("reports/demo/results.csv").set_index(["method", "way", "shot", "metric"])
    assert len(rows) == 2 * 4 * 2
    network = shotlab.load("artifacts/demo/glyphs/seed-0/pretrain")
    for metric, changes in [
        ("accuracy", {"way": 3}),
        ("accuracy_imbalanced", {"imbalance": 2}),
        ("accuracy_on_symbols", {"source": "symbols"}),
    ]:
        row = rows.loc["soft_kmeans", changes.get("way", 5), 1, metric]
        usual = {"source": "glyphs", "split": "test", "queries": 3, "episodes": row["episodes"]}
        result = shotlab.evaluate(network, shotlab.benchmark(**usual | changes), "soft_kmeans")
        assert row["mean"] == pytest.approx(result.accuracies.mean(), abs=1e-3)
    page = (tmp_path / "reports/demo/leaderboard.md").read_text()
    assert "| `soft_kmeans` (transductive) " in page
    assert "| `resnet12`  " in page


def test_controls_are_left_out_and_the_papers_controllers_keep_their_way(tmp_path, monkeypatch):
    listed = {"methods.main": ["resnet12", "controllers", "controllers_shuffled"]}
    monkeypatch.chdir(new_project(tmp_path, LISTED | listed))
    scorings = [one for stage in plan_of(tmp_path) for one in stage.scorings]
    assert [len(scoring.variations) for scoring in scorings] == [3, 2, 0]


@pytest.mark.parametrize(
    ("also", "ways"),
    [({"ways": [3, 6]}, [[3, 6], [3]]), ({"ways": [3], "methods": ["anil"]}, [[], [3]])],
)
def test_a_method_gets_the_ways_that_it_can_take_if_it_is_named(tmp_path, monkeypatch, also, ways):
    listed = {"methods.main": ["feat", "anil"], "also_score": also}
    monkeypatch.chdir(new_project(tmp_path, ONLY_BASELINES | listed))
    scorings = [one for stage in plan_of(tmp_path) for one in stage.scorings]
    found = [[one.shapes[0].way for one in scoring.variations] for scoring in scorings]
    assert found == ways


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"also_score.ways": [5]}, "which is evaluate.way"),
        ({"also_score.ways": [500]}, "a 500-way episode"),
        ({"also_score.methods": ["ridge"]}, "has ridge, which is not scored"),
        ({"also_score.imbalance": 0}, "also_score.imbalance"),
        ({"evaluate.queries": 30}, "150 queries of it"),
        ({"also_score.datasets": ["glyphs"]}, "trained on"),
        ({"also_score.datasets": ["simbols"]}, "also_score.datasets has simbols"),
        ({"data.symbols.size": 32}, "Set data.symbols.size to 16"),
    ],
)
def test_what_cannot_be_scored_is_refused_at_the_start(tmp_path, monkeypatch, changes, message):
    monkeypatch.chdir(new_project(tmp_path, LISTED | {"also_score": dict(ALSO)} | changes))
    with pytest.raises(ShotlabError, match=message):
        check_episodes(plan_of(tmp_path))
