"""A score kept as statistics that add up over videos, and its paired bootstrap.

Videos are resampled, not clips, since the clips of one video are not independent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

# Summed statistics [..., statistic] -> the score as a fraction [...].
Formula = Callable[[np.ndarray], np.ndarray]
# A caption, and the references that it is compared with.
Pair = tuple[str, tuple[str, ...]]


@dataclass(frozen=True)
class Measure:
    statistics: np.ndarray  # [video, statistic]
    formula: Formula

    @property
    def percent(self) -> float:
        return 100 * float(self.formula(self.statistics.sum(axis=0)))


@dataclass(frozen=True)
class Unavailable:
    reason: str


Outcome = Measure | Unavailable
Outcomes = dict[str, Outcome]  # By the metric's name.


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is 0."""
    return np.where(whole != 0, part / np.where(whole != 0, whole, 1), 0.0)


def mean_formula(sums: np.ndarray) -> np.ndarray:
    """For the statistics (total, count)."""
    return ratio(sums[..., 0], sums[..., 1])


def counted(values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Values [item] as the statistics [item, 2] of their mean."""
    return np.column_stack([values, np.ones(len(values))])


def numbered(videos: Sequence[str]) -> dict[str, int]:
    return {video: number for number, video in enumerate(dict.fromkeys(videos))}


def summed(statistics: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Adds the rows of `statistics` [item, statistic] into `count` groups."""
    sums = np.zeros((count, statistics.shape[1]))
    np.add.at(sums, groups, statistics)
    return sums


@dataclass(frozen=True)
class Resampled:
    percent: float
    draws: np.ndarray  # [resample], in percent. Empty with one video.


@lru_cache(maxsize=4)
def _times_drawn(videos: int, resamples: int) -> np.ndarray:
    """[resample, video]. Every system gets the same draws, which is what pairs them."""
    probabilities = np.full(videos, 1 / videos)
    return np.random.default_rng(0).multinomial(videos, probabilities, resamples).astype(float)


def resample(measure: Measure, resamples: int) -> Resampled:
    if len(measure.statistics) < 2:  # The interval would have no width.
        return Resampled(measure.percent, np.zeros(0))
    sums = _times_drawn(len(measure.statistics), resamples) @ measure.statistics
    return Resampled(measure.percent, 100 * measure.formula(sums))


def difference(ours: list[Resampled], theirs: list[Resampled]) -> tuple[float, float, float]:
    """Our mean over seeds less theirs, and the ends of its 95% percentile interval."""
    value = np.mean([seed.percent for seed in ours]) - np.mean([seed.percent for seed in theirs])
    draws = np.mean([s.draws for s in ours], axis=0) - np.mean([s.draws for s in theirs], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(value), float(low), float(high)
