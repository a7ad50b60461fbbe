"""What a run measured on one data set, summed up over its seeds."""

from dataclasses import dataclass, fields
from functools import cached_property

import pandas as pd

from vidgraph.corpus.types import Corpus
from vidgraph.metrics.scores import RunScores, Score
from vidgraph.report.dataset_run import DatasetRun

SPLIT_NAMES = {"val": "validation", "test": "test"}


@dataclass(frozen=True)
class Summary:
    mean: float | None  # None if any seed lacks the score: the others alone would flatter it.
    spread: float | None  # The sample standard deviation; None with one seed.
    reason: str = ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Measured:
    """Reads each of a data set's files once, when it is first needed."""

    def __init__(self, run: DatasetRun) -> None:
        self.run = run
        self.name = run.name

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.load(self.run.usable)

    @cached_property
    def scores(self) -> RunScores:
        return RunScores.load(self.run.scores)

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = [field.name for field in fields(Score)]
        frame = pd.DataFrame([vars(score) for score in self.scores.scores], columns=columns)
        return frame.astype({"value": float})

    @cached_property
    def summaries(self) -> dict[tuple[str, str, str, str], Summary]:
        """By variant, split, protocol and metric."""
        grouped = self.frame.groupby(["variant", "split", "protocol", "metric"])
        totals = grouped.agg(
            mean=("value", "mean"),
            spread=("value", "std"),
            valued=("value", "count"),
            seeds=("value", "size"),
            reason=("reason", "max"),  # Any reason sorts after the empty one.
        )
        return {
            row.Index: Summary(row.mean, row.spread if row.seeds > 1 else None)
            if row.valued == row.seeds
            else Summary(None, None, row.reason)
            for row in totals.itertuples()
        }

    @property
    def caveats(self) -> list[str]:
        """Why its scores are not those of a whole, real data set."""
        applies = {
            "generated clips": self.corpus.generated,
            "a subset": self.corpus.absent,
            f"{count(len(self.corpus.left_out), 'clip')} left out": self.corpus.left_out,
        }
        return [caveat for caveat, holds in applies.items() if holds]

    @property
    def title(self) -> str:
        return f"{self.name} ({', '.join(self.caveats)})" if self.caveats else self.name


def measured_for(paper: str, datasets: list[Measured]) -> list[Measured]:
    """Those that trained a variant of the paper; all of them if none did."""
    return [data for data in datasets if paper in data.run.papers] or datasets
