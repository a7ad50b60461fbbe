"""Measures how many of a query's words each caption has."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from vidgraph.corpus.object_words import lemma
from vidgraph.corpus.text import words_of


class WordMatcher:
    """Words match by their English lemmas, and count by their inverse document frequency."""

    def __init__(self, captions: Sequence[str]) -> None:
        words = [words_of(caption) if caption else () for caption in captions]
        tokens = [*chain.from_iterable(words)]
        self._lemmas: dict[str, int] = {}
        ids = {w: self._lemmas.setdefault(lemma(w), len(self._lemmas)) for w in set(tokens)}
        self._tokens = np.array([*map(ids.__getitem__, tokens)], int)  # [token], its lemma.
        self._owners = np.repeat(np.arange(len(words)), [*map(len, words)])  # [token], its caption.
        self._count, self._written = len(words), sum(map(bool, words))

    def shares(self, query: str) -> np.ndarray:
        """Return each caption's weighted share of the query's words, from 0 to 1."""
        if not (self._written and (words := words_of(query))):
            return np.zeros(self._count)
        asked = [self._lemmas.get(one, -1) for one in sorted(set(map(lemma, words)))]
        found = np.zeros((len(asked), self._count), bool)  # [word, caption]
        for row, number in zip(found, asked, strict=True):
            row[self._owners[self._tokens == number]] = True
        weights = np.log((self._written + 1) / (found.sum(axis=1) + 0.5))  # As in BM25.
        return weights @ found / weights.sum()
