"""One data set of a run, as the tables, the figures and the page know it. Planning imports it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Corpus
from vidgraph.importance.record import Importance
from vidgraph.metrics.scores import MATCH, RunScores

SPLIT_NAMES = {"val": "validation", "test": "test"}
GROUNDED = "grounded"  # In place of a paper, for the table of the runs that set `ground`.
OUTSIDE = "outside"  # Likewise, for another system's predictions.


@dataclass(frozen=True)
class Summary:
    mean: float | None  # None if any seed lacks the score: the others alone would flatter it.
    spread: float | None  # The sample standard deviation; None with one seed.
    reason: str = ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class VariantRun:
    paper: str  # Whose tables show it.
    trained_as: str  # Itself, or the variant that it equals and whose files it shares.
    recipe: dict[str, Any]
    grounded: bool = False  # Its boxes are the open-vocabulary detector's.
    trains: bool = True
    pretrained: bool = False

    @property
    def outside(self) -> bool:
        return self.paper == OUTSIDE

    @property
    def from_scratch(self) -> bool:
        return self.trains and not (self.pretrained or self.setting("train.start_from"))

    def setting(self, key: str) -> Any:
        """By dotted key. None if its family has no such setting."""
        value: Any = self.recipe
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value


@dataclass(frozen=True)
class DatasetRun:
    name: str
    seeds: int
    variants: dict[str, VariantRun]  # Those that were trained, in the config's order.
    imported: bool  # From released features, so there are no frames to show.
    usable: Path  # The corpus, less the clips that were left out.
    scores: Path | None = None  # The table `inputs` does without, so it scores no test clip.
    recall: Path | None = None
    inputs: Path | None = None  # For that table and the page.
    # Only figures and the page read these. Their keys are each variant's `trained_as`.
    predictions: dict[str, dict[str, Path]] = field(default_factory=dict)  # By split, of seed 0.
    models: dict[str, list[Path]] = field(default_factory=dict)  # By seed.
    networks: list[Path] = field(default_factory=list)  # The extractors' records.

    @property
    def papers(self) -> list[str]:
        return list(dict.fromkeys(variant.paper for variant in self.variants.values()))

    @property
    def topics(self) -> list[str]:
        """The keys of papers.yaml whose tables it is in."""
        grounded = any(variant.grounded for variant in self.variants.values())
        return [*self.papers, GROUNDED] if grounded else self.papers

    def trained(self, names: Iterable[str]) -> list[str]:
        """Of variants that share a model, only the first."""
        first: dict[str, str] = {}
        for name in names:
            first.setdefault(self.variants[name].trained_as, name)
        return list(first.values())

    def contenders(self, names: Iterable[str]) -> list[str]:
        """Returns the models with the best validation CIDEr, or all if none has one.

        `names` are in the ranking's order. There is a winner only if one model is returned.
        Validated models that write the same captions count as one: either will do.
        """
        models, scores = self.trained(names), self.measured.ranking.validation
        best = scores.get(models[0], -1) if models else -1
        tied = [name for name in models if math.isclose(scores.get(name, -1), best)]
        same = self.measured.ranking.same_captions
        return [name for name in tied if not (name in scores and same.get(name) in tied)]

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.load(self.usable)

    @cached_property
    def measured(self) -> RunScores:
        assert self.scores, "the rule must list scores.json as an input"
        return RunScores.load(self.scores)

    @cached_property
    def importance(self) -> Importance:
        assert self.inputs, "the rule must list inputs.json as an input"
        return Importance.load(self.inputs)

    @cached_property
    def summaries(self) -> dict[tuple[str, str, str, str], Summary]:
        """Over seeds, by variant, split, protocol and metric."""
        import pandas as pd

        scores = pd.DataFrame(map(vars, self.measured.scores)).astype({"value": float})
        seeds = scores.groupby(["variant", "split", "protocol", "metric"])
        totals = seeds["value"].agg(["mean", "std", "count", "size"])
        totals["reason"] = seeds["reason"].max()  # Any reason sorts after the empty one.
        return {
            key: Summary(mean, spread if size > 1 else None)
            if valued == size
            else Summary(None, None, reason)
            for key, mean, spread, valued, size, reason in totals.itertuples()
        }

    @cached_property
    def optional_metrics(self) -> tuple[str, ...]:
        """The metrics that a setting has added to every table."""
        return (MATCH,) if any(score.metric == MATCH for score in self.measured.scores) else ()

    @property
    def caveats(self) -> list[str]:
        """Why its scores are not those of a whole, real data set."""
        applies = {
            "generated clips": self.corpus.generated,
            "a subset": self.corpus.absent,
            f"{count(len(self.corpus.left_out), 'clip')} left out": self.corpus.left_out,
            "copies across splits": self.corpus.leaks,
        }
        return [caveat for caveat, holds in applies.items() if holds]

    @property
    def title(self) -> str:
        return f"{self.name} ({', '.join(self.caveats)})" if self.caveats else self.name


def datasets_of(paper: str, datasets: Sequence[DatasetRun]) -> Sequence[DatasetRun]:
    """Those that trained a variant of the paper; all of them if none did."""
    return [data for data in datasets if paper in data.topics] or datasets
