"""Scores the captions of many systems at once, so that each Java tool starts only once."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from vidgraph.metrics.measure import Outcome, Outcomes, Pair, Unavailable, counted
from vidgraph.metrics.protocols import CaptionProtocol
from vidgraph.metrics.specs import METRICS, MetricSpec
from vidgraph.metrics.tokenizer import tokenize
from vidgraph.settings.config import ScoreSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One system's captions, in the order of the protocol's clips or segments."""

    protocol: CaptionProtocol
    captions: tuple[str, ...]


class CaptionScores:
    """Compares each distinct (caption, references) of the entries once."""

    def __init__(
        self, entries: Sequence[Entry], settings: ScoreSettings, saved: Path | None = None
    ) -> None:
        """`saved` is a folder in which slow metrics keep their progress."""
        self._saved = saved
        needs = {name: [resolve_name(n)(settings) for n in s.needs] for name, s in METRICS.items()}
        self._pairs, self._rows = _distinct_pairs(entries)
        log.info("Scoring %s distinct captions", f"{len(self._pairs):,}")
        with ExitStack() as programs:
            waits = {name: self._start(METRICS[name], needs[name], programs) for name in METRICS}
            java_last = sorted(METRICS, key=lambda name: METRICS[name].kind == "java")
            self._outcomes = {name: waits[name]() for name in java_last}

    def _start(
        self, spec: MetricSpec, needs: list[Any], programs: ExitStack
    ) -> Callable[[], dict[Entry, Outcome]]:
        """Starts the metric's program, if it has one. What it returns does the rest."""
        if lacking := [need for need in needs if isinstance(need, Unavailable)]:
            return lambda: dict.fromkeys(self._rows, lacking[0])
        compute = resolve_name(spec.compute)
        if spec.resumes:
            compute = partial(compute, saved=self._saved)
        if spec.kind == "system":
            return lambda: {e: compute(e.protocol, self.pairs(e), *needs) for e in self._rows}
        if spec.kind == "java":
            wait = programs.enter_context(compute(self._pairs, *needs))
            return lambda: self._combined(spec, wait())
        return lambda: self._combined(spec, compute(self._pairs, *needs))

    def _combined(self, spec: MetricSpec, values: Any) -> dict[Entry, Outcome]:
        statistics = counted(values) if np.ndim(values) == 1 else values
        formula = resolve_name(spec.formula)
        return {e: e.protocol.combine(statistics[rows], formula) for e, rows in self._rows.items()}

    def pairs(self, entry: Entry) -> list[Pair]:
        """The entry's pairs, tokenized."""
        return [self._pairs[row] for row in self._rows[entry]]

    def outcomes(self, entry: Entry) -> Outcomes:
        return {name: self._outcomes[name][entry] for name in METRICS}


def _distinct_pairs(entries: Sequence[Entry]) -> tuple[list[Pair], dict[Entry, np.ndarray]]:
    """The tokenized pairs, and for each entry where its own lie among them."""
    typed = {entry: entry.protocol.pairs(entry.captions) for entry in entries}
    references = dict.fromkeys(refs for pairs in typed.values() for _, refs in pairs)
    captions = [caption for pairs in typed.values() for caption, _ in pairs]
    tokens = tokenize([*(sentence for refs in references for sentence in refs), *captions])
    reference_tokens = {refs: tuple(tokens[sentence] for sentence in refs) for refs in references}
    row_of: dict[Pair, int] = {}

    def row(caption: str, refs: tuple[str, ...]) -> int:
        return row_of.setdefault((tokens[caption], reference_tokens[refs]), len(row_of))

    rows = {entry: np.array([row(*pair) for pair in pairs], int) for entry, pairs in typed.items()}
    return list(row_of), rows
