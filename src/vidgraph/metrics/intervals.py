"""How far a score, or a difference, could move with other test videos and other seeds.

Videos are resampled, not clips, since the clips of one video are not independent. The variance
of resampling the seeds is known exactly, and is added. Percentiles of so few seeds would be far too
narrow, so the interval is Student's, with Welch and Satterthwaite's degrees of freedom.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import variance
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from vidgraph.metrics.measure import Measure
from vidgraph.metrics.scores import LEVEL


@dataclass(frozen=True)
class Resampled:
    percent: float
    draws: np.ndarray  # [resample], in percent. Empty with one video.
    videos: int

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.percent - other.percent, self.draws - other.draws, self.videos)


class SeedVariance(NamedTuple):
    """The variance of a score between seeds, and its degrees of freedom."""

    variance: float
    freedom: int


_NO_VARIANCE = SeedVariance(0, 0)


class Interval(NamedTuple):
    value: float
    low: float
    high: float
    p: float  # Two-sided, of the value's being 0.


@lru_cache(maxsize=4)
def _times_drawn(videos: int, resamples: int) -> np.ndarray:
    """[resample, video]. Every system gets the same draws, which is what pairs them."""
    probabilities = np.full(videos, 1 / videos)
    return np.random.default_rng(0).multinomial(videos, probabilities, resamples).astype(float)


def resample(measure: Measure, resamples: int) -> Resampled:
    if (videos := len(measure.statistics)) < 2:  # The interval would have no width.
        return Resampled(measure.percent, np.zeros(0), videos)
    sums = _times_drawn(videos, resamples) @ measure.statistics
    return Resampled(measure.percent, 100 * measure.formula(sums), videos)


def pooled_variance(variants: Iterable[Sequence[Resampled]]) -> SeedVariance:
    """Over those whose seeds differ. Variants that share their seeds count once."""
    distinct = {tuple(seed.percent for seed in seeds) for seeds in variants}
    varied = [scores for scores in distinct if len(set(scores)) > 1]
    freedom = sum(len(scores) - 1 for scores in varied)
    return SeedVariance(sum(variance(s) * (len(s) - 1) for s in varied) / (freedom or 1), freedom)


def interval(
    ours: Sequence[Resampled], theirs: Sequence[Resampled] = (), least: SeedVariance = _NO_VARIANCE
) -> Interval:
    """Of our mean over seeds, less theirs. A few seeds may agree by chance, hence `least`."""
    value, draws, parts = 0.0, np.zeros_like(ours[0].draws), []
    for sign, seeds in ((1, ours), (-1, theirs)):
        if scores := [seed.percent for seed in seeds]:
            value += sign * float(np.mean(scores))
            draws += sign * np.mean([seed.draws for seed in seeds], axis=0)
        if len(set(scores)) > 1:
            own = max(SeedVariance(variance(scores), len(scores) - 1), least)
            parts.append((own.variance / len(scores), own.freedom))
    videos = ours[0].videos
    parts.append((draws.var() * videos / (videos - 1), videos - 1))
    variances, freedoms = np.transpose(parts)
    if (error := float(np.sqrt(variances.sum()))) < 1e-9:
        # Every video differs alike, which a sign test judges.
        return Interval(value, value, value, 1.0 if abs(value) < 1e-9 else 0.5 ** (videos - 1))
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    margin = error * float(stdtrit(freedom, 1 - LEVEL / 2))
    p = 2 * float(stdtr(freedom, -abs(value) / error))
    return Interval(value, value - margin, value + margin, p)
