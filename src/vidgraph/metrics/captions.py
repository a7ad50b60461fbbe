"""Scores the captions of many systems at once, so that each Java tool starts only once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocoevalcap.rouge.rouge import Rouge

from vidgraph.metrics.bleu import bleu_formula, bleu_statistics
from vidgraph.metrics.corpus_protocol import CorpusProtocol
from vidgraph.metrics.dense_protocol import DenseProtocol
from vidgraph.metrics.measure import Outcomes, Pair, Unavailable, counted, mean_formula
from vidgraph.metrics.meteor import meteor_formula, running_meteor
from vidgraph.metrics.spice import NOT_ASKED_FOR, spice_scores
from vidgraph.metrics.tokenizer import tokenize

CAPTION_METRICS = ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "SPICE")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One system's captions, in the order of the protocol's clips or segments."""

    protocol: CorpusProtocol | DenseProtocol
    captions: tuple[str, ...]


class CaptionScores:
    """Compares each distinct (caption, references) of the entries once."""

    def __init__(self, entries: Sequence[Entry], spice_jars: Sequence[Path] | None = None) -> None:
        self._pairs, self._rows = _distinct_pairs(entries)
        log.info("Scoring %s distinct captions", f"{len(self._pairs):,}")
        with running_meteor(self._pairs) as wait_for_meteor:
            self._bleu = bleu_statistics(self._pairs)
            self._rouge = counted([_rouge(pair) for pair in self._pairs])
            self._cider = {entry: entry.protocol.cider(self.pairs(entry)) for entry in self._rows}
            self._meteor = wait_for_meteor()
        self._spice = counted(spice_scores(self._pairs, spice_jars)) if spice_jars else None

    def pairs(self, entry: Entry) -> list[Pair]:
        """The entry's pairs, tokenized."""
        return [self._pairs[row] for row in self._rows[entry]]

    def outcomes(self, entry: Entry) -> Outcomes:
        rows, combine = self._rows[entry], entry.protocol.combine
        return {
            "BLEU-4": combine(self._bleu[rows], bleu_formula),
            "METEOR": combine(self._meteor[rows], meteor_formula),
            "ROUGE-L": combine(self._rouge[rows], mean_formula),
            "CIDEr": self._cider[entry],
            "SPICE": Unavailable(NOT_ASKED_FOR)
            if self._spice is None
            else combine(self._spice[rows], mean_formula),
        }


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


def _rouge(pair: Pair) -> float:
    caption, references = pair
    # pycocoevalcap would give an empty caption full marks against an empty reference.
    return Rouge().calc_score([caption], set(references)) if caption else 0.0
