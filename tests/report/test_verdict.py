import numpy as np
import pytest

from shotlab.evaluation.claim import Check, Claim
from shotlab.report.metadapt.claims import claims as metadapt_claims
from shotlab.report.results import Setting
from shotlab.report.statistics import Estimate, estimate
from shotlab.report.verdict import Finding, against_paper, checked, findings_of, verdict

CLAIM, SETTING = Claim("a", "A helps", "a", "b"), Setting("fc100", 5, 1)
DECIDED = {"gain", "loss"}


def gains(rng, effect, seeds=5, seed_spread=0.5, episodes=600):
    """Paired differences, with a share that each seed has and one that each episode has."""
    noise = rng.normal(0, 4, (seeds, episodes)) + rng.normal(0, 2, episodes)
    return effect + rng.normal(0, seed_spread, (seeds, 1)) + noise


class Simulated:
    """Stands in for stored results in which every method has the same true effect."""

    def __init__(self, rng, effect, seeds):
        self.difference = self.gap_difference = lambda *_: estimate(gains(rng, effect, seeds))
        self.dataset_for = lambda name, _: name


def share_of_reports(rng, effect, seeds, claims, calls, reports=400):
    """In which any primary claim is called one of those."""
    found = (findings_of(claims, Simulated(rng, effect, seeds)) for _ in range(reports))
    return np.mean([any(one.verdict in calls for one in some if one.primary) for some in found])


PRIMARY = [Claim(**vars(one) | {"checks": ()}) for one in metadapt_claims(None) if one.primary]


@pytest.mark.parametrize("seeds", [3, 5])
def test_with_no_true_effect_few_reports_decide_any_primary_claim(rng, seeds):
    assert share_of_reports(rng, 0, seeds, PRIMARY, DECIDED) <= 0.05


def test_without_the_correction_or_the_seeds_share_too_many_would(rng):
    plain, pooled = [], []
    for _ in range(400):
        runs = [gains(rng, 0) for _ in range(6)]
        plain.append(any(verdict(estimate(one), 0.5) in DECIDED for one in runs))
        pooled.append(any(estimate(one.mean(0, keepdims=True)).one_of(6).low > 0 for one in runs))
    assert min(np.mean(plain), np.mean(pooled)) > 0.06


def test_a_planted_effect_is_found(rng):
    assert share_of_reports(rng, 3, 5, PRIMARY, {"gain"}, 50) == 1
    assert share_of_reports(rng, -3, 5, PRIMARY, {"loss"}, 50) == 1


@pytest.mark.parametrize(
    ("mean", "ci95", "paper", "expected"),
    [
        (-2.05, 1.66, 0.5, ("loss", "lower")),
        (-0.6, 0.3, -0.4, ("loss", "agrees")),
        (0.2, 0.1, 2.0, ("negligible", "lower")),
        (-0.2, 0.1, -0.3, ("negligible", "agrees")),
        (0.1, 0.3, None, ("negligible", "")),
        (0.4, 0.38, 1.26, ("gain", "lower")),
        (4.0, 0.5, 2.0, ("gain", "higher")),
        (1.0, 0.5, None, ("gain", "")),
        (0.3, 0.5, 2.0, ("unclear", "lower")),
        (-0.1, 0.45, 0.0, ("unclear", "agrees")),
    ],
)
def test_the_rule_gives_each_verdict_and_its_place_against_the_paper(mean, ci95, paper, expected):
    measured = Estimate(mean, ci95, 600, 3)
    assert (verdict(measured, 0.5), against_paper(measured, paper)) == expected


def test_an_effect_that_diverged_is_unclear_and_not_set_against_the_paper():
    measured = estimate(np.array([[np.inf, 1.0]] * 3))
    assert (verdict(measured, 0.5), against_paper(measured, 2.0)) == ("unclear", "")


def test_no_run_a_failed_check_and_too_few_seeds_come_first_in_that_order():
    assert verdict(None, 0.5, checked=False) == "not run"
    assert verdict(Estimate(2, 0.1, 600, 1), 0.5, checked=False) == "not tested"
    assert verdict(Estimate(2, 0.1, 600, 2), 0.5) == "provisional"


@pytest.mark.parametrize(
    ("values", "passed"), [([0.1, 0.3], True), ([0.1], False), ([], False), ([np.nan], False)]
)
def test_a_check_fails_unless_it_was_measured_above_its_bound(values, passed):
    assert checked(Check("a", "", 0.15, lambda *_: values), None, SETTING).passed == passed


def test_the_seeds_that_an_unclear_claim_asks_for_are_just_enough(rng):
    def finding(seeds):
        by_seed = np.linspace(-1, 1, seeds)[:, None]
        scores = 0.6 + by_seed / by_seed.std(ddof=1) + np.zeros(50)
        return Finding(CLAIM, SETTING, None, estimate(scores))

    more = finding(3).more_seeds
    assert (finding(2 + more).verdict, finding(3 + more).verdict) == ("unclear", "gain")
    noisy = estimate(0.1 + np.tile([-9.0, 9.0], (3, 10)))
    assert Finding(CLAIM, SETTING, None, noisy).more_seeds is None
