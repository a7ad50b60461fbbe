"""pycocoevalcap's ROUGE-L."""

from collections.abc import Sequence

from pycocoevalcap.rouge.rouge import Rouge

from vidgraph.metrics.measure import Pair


def rouge_l(pairs: Sequence[Pair]) -> list[float]:
    # pycocoevalcap would give an empty caption full marks against an empty reference.
    return [Rouge().calc_score([caption], set(refs)) if caption else 0.0 for caption, refs in pairs]
