"""pycocoevalcap's CIDEr-D. It needs no Java, so training can validate with it."""

from collections.abc import Mapping, Sequence

from pycocoevalcap.cider.cider_scorer import CiderScorer, cook_refs, cook_test

from vidgraph.corpus.text import words_of


class CiderReferences:
    """The tokenized references of some clips, counted once for any number of candidates."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._counts = [cook_refs(sentences) for sentences in references]
        self._scorer = CiderScorer()
        self._scorer.crefs = self._counts
        self._scorer.compute_doc_freq()

    def scores(self, candidates: Sequence[tuple[int, str]]) -> list[float]:
        """The score, from 0 to 10, of each (clip number, tokenized caption)."""
        clips = len(self._counts)
        scores: list[float] = []
        for first in range(0, len(candidates), clips):
            batch = candidates[first : first + clips]
            self._scorer.ctest = [cook_test(caption) for _, caption in batch]
            # The scorer takes the corpus's size from this list, and stops at the last candidate.
            padding = [None] * (clips - len(batch))
            self._scorer.crefs = [self._counts[clip] for clip, _ in batch] + padding
            scores.extend(map(float, self._scorer.compute_cider()))
        return scores


def quick_cider(candidates: Mapping[str, str], references: Mapping[str, list[str]]) -> float:
    """CIDEr in percent over the clips of `candidates`, on words as the models see them.

    Reported scores use the PTB tokenizer instead, so they can differ a little from this one.
    """

    def tokenized(sentence: str) -> str:
        return " ".join(words_of(sentence))

    scorer = CiderReferences([[tokenized(s) for s in references[clip]] for clip in candidates])
    scores = scorer.scores(list(enumerate(map(tokenized, candidates.values()))))
    return 100 * sum(scores) / len(scores)
