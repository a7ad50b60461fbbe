"""The paired bootstrap. Videos are drawn, since the clips of one video are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vidgraph.metrics.measure import Measure

_SEED = 0


@dataclass(frozen=True)
class Resampled:
    percent: float
    draws: np.ndarray  # [resample], in percent.


@lru_cache(maxsize=4)
def _times_drawn(videos: int, resamples: int) -> np.ndarray:
    """[resample, video]. Every system gets the same draws, which is what pairs them."""
    chances = np.full(videos, 1 / videos)
    return np.random.default_rng(_SEED).multinomial(videos, chances, resamples).astype(float)


def resample(measure: Measure, resamples: int) -> Resampled:
    sums = _times_drawn(len(measure.statistics), resamples) @ measure.statistics
    return Resampled(measure.percent, 100 * measure.formula(sums))


def difference(
    ours: Sequence[Resampled], theirs: Sequence[Resampled]
) -> tuple[float, float, float]:
    """Our mean over seeds less theirs, and the ends of its 95% percentile interval."""
    value = np.mean([seed.percent for seed in ours]) - np.mean([seed.percent for seed in theirs])
    draws = np.mean([s.draws for s in ours], axis=0) - np.mean([s.draws for s in theirs], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(value), float(low), float(high)
