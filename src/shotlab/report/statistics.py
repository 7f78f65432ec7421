"""Means with 95% intervals, over episodes and over training seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    """`shares` has each source's variance of the mean, and its number of samples.

    With several seeds, theirs is the last. `by_seed` has each seed's own mean. `diverged`
    counts the scores, of all seeds, that are not finite. With any of those there is no mean.
    An effect `of_medians` compares median scores, and so cannot be set against a published mean.
    """

    mean: float
    ci95: float
    episodes: int
    seeds: int
    shares: tuple[tuple[float, int], ...] = ()
    by_seed: tuple[float, ...] = ()
    risk: float = 0.05
    diverged: int = 0
    of_medians: bool = False

    def half_width(self, seeds: int | None = None) -> float:
        """At its `risk`, for its own number of seeds or for another with the same spread."""
        shares = list(self.shares)
        if seeds and self.seeds > 1:
            shares[-1] = shares[-1][0] * self.seeds / seeds, seeds
        quantile = 1 - self.risk / 2
        return math.sqrt(sum(stdtrit(n - 1, quantile) ** 2 * variance for variance, n in shares))

    def one_of(self, claims: int) -> "Estimate":
        """With Bonferroni's interval, so that all of so many cover the truth 95% of the time."""
        if claims == 1:
            return self
        wider = replace(self, risk=self.risk / claims)
        return replace(wider, ci95=wider.half_width())

    @property
    def low(self) -> float:
        return self.mean - self.ci95

    @property
    def high(self) -> float:
        return self.mean + self.ci95


@np.errstate(invalid="ignore")  # A model that diverged has an infinite error.
def estimate(*terms: np.ndarray) -> Estimate:
    """The sum of the terms' means. Each term is (seeds, episodes), with episodes of its own.

    For a paired difference, pass the difference. Every seed meets the same episodes, so seeds
    and episodes are crossed random effects. The spread of the seeds' means holds the seeds'
    share and the noise; what the episodes have in common across seeds is added to it. Each
    share is widened by its own t quantile.
    """
    seeds = len(terms[0])
    shares = [(_shared_variance(term) / term.shape[1], term.shape[1]) for term in terms]
    by_seed = np.sum([term.mean(1) for term in terms], axis=0)
    if seeds > 1:
        shares.append((by_seed.var(ddof=1) / seeds, seeds))
    episodes = min(term.shape[1] for term in terms)
    found = Estimate(float(by_seed.mean()), 0.0, episodes, seeds, (*shares,), (*by_seed.tolist(),))
    diverged = sum(int((~np.isfinite(term)).sum()) for term in terms)
    return replace(found, ci95=found.half_width(), diverged=diverged)


def over_seeds(values: Sequence[float]) -> Estimate | None:
    """The mean of something that each model has exactly, so that only the seeds vary."""
    if len(values) < 2:
        return Estimate(float(values[0]), 0.0, 0, 1) if values else None
    return replace(estimate(np.array([values])), episodes=0, seeds=len(values), by_seed=(*values,))


def _shared_variance(scores: np.ndarray) -> float:
    """The variance between episodes that averaging over more seeds would not remove."""
    seeds = len(scores)
    variance = scores.mean(0).var(ddof=1)
    if seeds > 1:
        noise = (scores - scores.mean(0)).var(axis=1, ddof=1).sum() / (seeds - 1)
        variance -= noise / seeds
    return max(float(variance), 0.0)
