"""Compares a run's variants: each with its paper's full model, and all with the best."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Corpus
from vidgraph.metrics.intervals import Resampled, interval, pooled_variance
from vidgraph.metrics.measure import Unavailable
from vidgraph.metrics.scores import CONTROLS, Difference, Ranking, Variety
from vidgraph.predictions import example_clips

RunKey = tuple[str, int, str]  # Variant, seed and split.
# By metric. A grounding metric's statistics are too large to keep, so its draws are.
Results = dict[str, Resampled | Unavailable]
RunResults = dict[tuple[RunKey, str], Results]  # By run and protocol.
_ON_VALIDATION, _ON_TEST = ("val", "corpus", "CIDEr"), ("test", "corpus", "CIDEr")
_EXAMPLES = 3


class Comparisons:
    def __init__(self, results: RunResults, trainings: Mapping[str, str] | None = None) -> None:
        """`trainings` maps a variant to the one whose weights it shares, seed for seed."""
        self._trainings = trainings or {}
        self._seeds: dict[tuple[str, str, str, str], list[Resampled]] = defaultdict(list)
        for ((variant, _, split), protocol), by_metric in results.items():
            for metric, result in by_metric.items():
                if isinstance(result, Resampled):
                    self._seeds[variant, split, protocol, metric].append(result)
        trained: dict[tuple[str, ...], list[list[Resampled]]] = defaultdict(list)
        for key, seeds in self._seeds.items():
            trained[key[1:]] += [] if key[0] in CONTROLS else [seeds]
        self._variance = {on: pooled_variance(variants) for on, variants in trained.items()}

    def _between(self, variant: str, against: str, on: tuple[str, str, str]) -> list[Difference]:
        """One, or none if either lacks the score or the split has one video."""
        ours, theirs = (self._seeds.get((name, *on), []) for name in (variant, against))
        if not (ours and len(ours[0].draws) and (theirs or not against)) or variant == against:
            return []
        ours_from, theirs_from = (self._trainings.get(name, name) for name in (variant, against))
        if ours_from == theirs_from and len(ours) == len(theirs):
            # A seed's luck is in both scores, so only the variation of their difference counts.
            found = interval([own - other for own, other in zip(ours, theirs, strict=True)])
        else:
            found = interval(ours, theirs, self._variance[on])
        return [Difference(variant, against, *on, *found)]

    def differences(self, against: Mapping[str, str]) -> list[Difference]:
        wanted = (key for key in self._seeds if key[0] in against)
        return [d for key in wanted for d in self._between(key[0], against[key[0]], key[1:])]

    def ranking(self, corpus: Corpus, captions: Mapping[RunKey, Sequence[str]]) -> Ranking:
        """Orders the variants by validation CIDEr. Ties stay in order; unscored ones go last."""
        said: dict[str, list[Sequence[str]]] = defaultdict(list)
        for (variant, _, split), texts in captions.items():
            if split == "test" and texts:
                said[variant].append(texts)
        validated = {
            name: fmean(seed.percent for seed in seeds)
            for name in said
            if (seeds := self._seeds.get((name, *_ON_VALIDATION)))
        }
        variants = (name for name in said if name not in CONTROLS)
        if not (order := sorted(variants, key=lambda name: -validated.get(name, -1))):
            return Ranking()
        first, clips = order[0], corpus.split("test")
        pairs = [(name, against) for name in said for against in ("", first)]
        pairs += [(control, name) for name in order[1:] for control in CONTROLS]
        training = {
            tuple(words_of(c.text)) for clip in corpus.split("train") for c in clip.captions
        }
        shown = dict(zip((clip.id for clip in clips), said[first][0], strict=True))
        return Ranking(
            order,
            {name: validated[name] for name in order if name in validated},
            [found for pair in pairs for found in self._between(*pair, _ON_TEST)],
            {name: variety(seeds, training) for name, seeds in said.items()},
            {clip.id: shown[clip.id] for clip in example_clips(clips)[:_EXAMPLES]},
            variety([[clip.captions[0].text for clip in clips]], ()).alike,
            _same_captions(order, captions),
            _empty_captions(captions),
        )


def _empty_captions(captions: Mapping[RunKey, Sequence[str]]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for (variant, _, split), texts in captions.items():
        if variant not in CONTROLS and (empty := sum(not text.strip() for text in texts)):
            own = counts.setdefault(split, {})
            own[variant] = max(own.get(variant, 0), empty)
    return counts


def _same_captions(
    order: Sequence[str], captions: Mapping[RunKey, Sequence[str]]
) -> dict[str, str]:
    """Map each variant that writes just what an earlier one does, for every clip, to that one."""
    firsts: dict[frozenset[tuple[int, str, tuple[str, ...]]], str] = {}
    same = {}
    for name in order:
        own = frozenset(
            (*key[1:], tuple(texts)) for key, texts in captions.items() if key[0] == name
        )
        if (first := firsts.setdefault(own, name)) != name:
            same[name] = first
    return same


def variety(seeds: Sequence[Sequence[str]], training: Collection[tuple[str, ...]]) -> Variety:
    """Measure the diversity of each seed's captions: one sentence for all clips can score well."""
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
