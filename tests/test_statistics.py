import numpy as np
import pytest
from scipy import stats

from shotlab.evaluation.statistics import Estimate, estimate
from shotlab.evaluation.verdict import verdict

REPEATS = 2000


def simulated(rng, effect, seeds, seed_spread, episode_spread=3.0, episodes=200):
    by_seed = rng.normal(0, seed_spread, (seeds, 1))
    by_episode = rng.normal(0, episode_spread, episodes)
    return effect + by_seed + by_episode + rng.normal(0, 3, (seeds, episodes))


def coverage(estimates, truth):
    return np.mean([value.low <= truth <= value.high for value in estimates])


def test_with_one_seed_the_interval_is_students(rng):
    scores = rng.normal(50, 9, 30)
    value = estimate(scores[None])
    assert (value.low, value.high) == pytest.approx(
        stats.ttest_1samp(scores, 0).confidence_interval()
    )


@pytest.mark.parametrize(
    ("seeds", "seed_spread", "episode_spread"),
    [(1, 0, 3), (2, 3, 3), (3, 1, 0), (3, 1, 3), (3, 0, 9), (5, 0.5, 3), (10, 0.5, 9)],
)
def test_intervals_cover_the_truth_about_95_percent_of_the_time(
    rng, seeds, seed_spread, episode_spread
):
    estimates = [
        estimate(simulated(rng, 2, seeds, seed_spread, episode_spread)) for _ in range(REPEATS)
    ]
    assert 0.935 < coverage(estimates, 2) < 0.985


def test_an_interval_that_left_out_the_seeds_would_not_cover(rng):
    pooled = [estimate(simulated(rng, 2, 3, 1).mean(0, keepdims=True)) for _ in range(300)]
    assert coverage(pooled, 2) < 0.75


def test_a_sum_over_two_sets_of_episodes_is_covered(rng):
    estimates = [
        estimate(simulated(rng, 5, 1, 0), -simulated(rng, 3, 1, 0, episodes=60))
        for _ in range(REPEATS)
    ]
    assert 0.935 < coverage(estimates, 2) < 0.965


@pytest.mark.parametrize(
    ("mean", "ci95", "paper", "expected"),
    [
        (-0.2, 0.3, -0.3, "consistent"),
        (0.5, 0.3, -0.3, "differs"),
        (-2.0, 0.3, -0.3, "differs"),
        (0.1, 0.3, 0.0, "consistent"),
        (-1.0, 0.5, 2.0, "contradicted"),
        (0.1, 0.5, 2.0, "no effect"),
        (0.0, 0.0, 2.0, "no effect"),
        (1.0, 0.5, 2.0, "smaller"),
        (1.8, 0.5, 2.0, "supported"),
        (4.0, 0.5, 2.0, "supported"),
        (1.0, 1.5, 2.0, "inconclusive"),
        (1.0, 0.5, None, "supported"),
        (0.1, 0.5, None, "inconclusive"),
        (-1.0, 0.5, None, "contradicted"),
    ],
)
def test_the_rule_gives_each_verdict(mean, ci95, paper, expected):
    assert verdict(Estimate(mean, ci95, 600, 1), paper) == expected


@pytest.mark.parametrize(
    ("truth", "paper", "episodes", "expected"),
    [
        (2.0, 2.0, 600, "supported"),
        (1.0, 2.0, 600, "smaller"),
        (0.0, 2.0, 600, "no effect"),
        (-1.0, 2.0, 600, "contradicted"),
        (0.1, 0.2, 20, "inconclusive"),
        (-0.3, -0.3, 600, "consistent"),
        (1.0, -0.3, 600, "differs"),
    ],
)
def test_simulated_scores_get_the_verdict_that_their_truth_deserves(
    rng, truth, paper, episodes, expected
):
    runs = [estimate(simulated(rng, truth, 1, 0, episodes=episodes)) for _ in range(300)]
    assert np.mean([verdict(run, paper) == expected for run in runs]) > 0.9


def test_no_run_is_a_verdict_too():
    assert verdict(None, 2.0) == "not run"
