"""pycocoevalcap's scores of shared words, BLEU-4 and ROUGE-L, in forms that add up over clips."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from vidgraph.metrics.measure import Pair

_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's guards against zero counts.


def bleu_statistics(pairs: Sequence[Pair]) -> np.ndarray:
    """[pair, 10]: matched 1- to 4-grams, all of them, the length, the closest true length."""
    rows_of = defaultdict(list)
    for row, (_, references) in enumerate(pairs):
        rows_of[references].append(row)
    counts = np.zeros((len(pairs), 10), np.float32)
    for references, rows in rows_of.items():
        reference_counts = cook_refs(references)
        for row in rows:
            found = cook_test(pairs[row][0], reference_counts, eff="closest")
            counts[row] = (*found["correct"], *found["guess"], found["testlen"], found["reflen"])
    return counts


def bleu(sums: np.ndarray) -> np.ndarray:
    precisions = (sums[..., :4] + _TINY) / (sums[..., 4:8] + _SMALL)
    length_ratio = (sums[..., 8] + _TINY) / (sums[..., 9] + _SMALL)
    brevity = np.exp(np.minimum(0, 1 - 1 / length_ratio))
    return brevity * precisions.prod(axis=-1) ** 0.25


def rouge_l(pairs: Sequence[Pair]) -> list[float]:
    # pycocoevalcap would give an empty caption full marks against an empty reference.
    return [Rouge().calc_score([caption], set(refs)) if caption else 0.0 for caption, refs in pairs]
