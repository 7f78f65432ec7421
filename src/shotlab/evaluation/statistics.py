"""Means with 95% intervals, over episodes and over training seeds."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    mean: float
    ci95: float
    episodes: int
    seeds: int

    @property
    def low(self) -> float:
        return self.mean - self.ci95

    @property
    def high(self) -> float:
        return self.mean + self.ci95


def estimate(*terms: np.ndarray) -> Estimate:
    """The sum of the terms' means. Each term is (seeds, episodes), with episodes of its own.

    For a paired difference, pass the difference. Every seed meets the same episodes, so seeds
    and episodes are crossed random effects. The spread of the seeds' means holds the seeds'
    share and the noise; what the episodes have in common across seeds is added to it. Each
    share is widened by its own t quantile.
    """
    seeds = len(terms[0])
    squares = [_t(term.shape[1]) ** 2 * _shared_variance(term) / term.shape[1] for term in terms]
    by_seed = np.sum([term.mean(1) for term in terms], axis=0)
    if seeds > 1:
        squares.append(_t(seeds) ** 2 * by_seed.var(ddof=1) / seeds)
    episodes = min(term.shape[1] for term in terms)
    return Estimate(float(by_seed.mean()), math.sqrt(sum(squares)), episodes, seeds)


def _shared_variance(scores: np.ndarray) -> float:
    """The variance between episodes that averaging over more seeds would not remove."""
    seeds = len(scores)
    variance = scores.mean(0).var(ddof=1)
    if seeds > 1:
        noise = (scores - scores.mean(0)).var(axis=1, ddof=1).sum() / (seeds - 1)
        variance -= noise / seeds
    return max(float(variance), 0.0)


def _t(samples: int) -> float:
    return float(stdtrit(samples - 1, 0.975))
