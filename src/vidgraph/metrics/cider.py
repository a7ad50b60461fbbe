"""pycocoevalcap's CIDEr-D. It needs no Java, so training can validate with it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pycocoevalcap.cider.cider_scorer import CiderScorer, cook_refs, cook_test

from vidgraph.corpus.text import words_of


def cider_against(references: Sequence[Sequence[str]]) -> Callable[[int, str], float]:
    """Counts the clips' tokenized references once. Gives (clip, caption) -> a score up to 10."""
    counts, scorer = [cook_refs(sentences) for sentences in references], CiderScorer()
    scorer.crefs = counts.copy()
    scorer.compute_doc_freq()

    @cache
    def score(clip: int, caption: str) -> float:
        # The scorer takes the corpus's size from `crefs`, and stops at the last candidate.
        scorer.ctest, scorer.crefs[0] = [cook_test(caption)], counts[clip]
        return float(scorer.compute_cider()[0])

    return score


def quick_cider(candidates: Mapping[str, str], references: Mapping[str, list[str]]) -> float:
    """CIDEr in percent over the clips of `candidates`, on words as the models see them.

    Reported scores use the PTB tokenizer instead, so they can differ a little from this one.
    """

    def tokenized(sentence: str) -> str:
        return " ".join(words_of(sentence))

    score = cider_against([[tokenized(s) for s in references[clip]] for clip in candidates])
    scores = [score(clip, tokenized(caption)) for clip, caption in enumerate(candidates.values())]
    return 100 * sum(scores) / len(scores)
