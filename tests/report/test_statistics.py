import numpy as np
import pytest
from scipy import stats

from shotlab.report.statistics import estimate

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


def test_a_corrected_interval_is_students_at_the_divided_risk(rng):
    scores = rng.normal(50, 9, 30)
    value = estimate(scores[None]).one_of(6)
    expected = stats.ttest_1samp(scores, 0).confidence_interval(1 - 0.05 / 6)
    assert (value.low, value.high) == pytest.approx(expected)
