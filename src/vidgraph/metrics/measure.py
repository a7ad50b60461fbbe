"""A score kept as statistics that add up over videos, so that the videos can be resampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
