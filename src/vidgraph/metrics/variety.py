"""How varied a system's captions are. A model can score well by saying one thing of every clip."""

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean

from vidgraph.corpus.text import words_of
from vidgraph.metrics.scores import Variety

Words = tuple[str, ...]


def variety(seeds: Sequence[Sequence[str]], training: Collection[Words]) -> Variety:
    """Of each seed's captions, which are compared as words."""
    counts = [Counter(tuple(words_of(caption)) for caption in captions) for captions in seeds]
    clips, dullest = len(seeds[0]), min(range(len(seeds)), key=lambda seed: len(counts[seed]))
    [(commonest, _)] = counts[dullest].most_common(1)
    pairs = max(clips * (clips - 1), 1)
    return Variety(
        distinct=fmean(100 * len(own) / clips for own in counts),
        vocabulary=fmean(len({word for words in own for word in words}) for own in counts),
        copied=fmean(100 * sum(own[s] for s in own if s in training) / clips for own in counts),
        alike=fmean(100 * sum(n * (n - 1) for n in own.values()) / pairs for own in counts),
        commonest=next(
            caption for caption in seeds[dullest] if tuple(words_of(caption)) == commonest
        ),
    )
