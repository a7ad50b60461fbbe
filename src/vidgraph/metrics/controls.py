"""The captions of the two controls, `constant-caption` and `shuffled-video`."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Clip
from vidgraph.metrics.measure import ratio

_ORDERS, _SIGMA = 4, 6.0


def constant_caption(clips: Sequence[Clip]) -> str:
    """The sentence with the best CIDEr on these clips."""
    references = [[caption.text for caption in clip.captions] for clip in clips]
    sentences = [sentence for texts in references for sentence in texts]
    return sentences[int(cider_as_constant(references).argmax())]


def cider_as_constant(references: Sequence[Sequence[str]]) -> np.ndarray:
    """[sentence]: the CIDEr, in percent, that each reference gets as the caption of every clip.

    Scoring each sentence against each clip is 10^10 comparisons on MSR-VTT. But CIDEr-D is a sum
    over shared n-grams, so the references can be added up first, and the result stays exact.
    """
    clip_of = np.repeat(np.arange(len(references)), [len(texts) for texts in references])
    sentences = [words_of(sentence) for texts in references for sentence in texts]
    lengths = np.array([len(words) for words in sentences])
    scores = np.zeros(len(sentences))
    for sentence, gram in _grams(sentences, lengths):
        scores += _similarity(sentence, gram, clip_of, lengths)
    return 1000 * scores / (_ORDERS * len(references))


def _grams(sentences: list[list[str]], lengths: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """For each order, the sentence and the n-gram's number at each place that starts an n-gram."""
    numbers: dict[str, int] = {}
    word = np.array([numbers.setdefault(w, len(numbers)) for ws in sentences for w in ws], np.int64)
    sentence = np.repeat(np.arange(len(sentences)), lengths)
    end = np.cumsum(lengths)[sentence]
    start, gram = np.arange(len(word)), np.zeros(len(word), np.int64)
    for extra in range(_ORDERS):
        fits = start + extra < end[start]
        start = start[fits]
        if not len(start):
            return
        _, gram = np.unique(gram[fits] * len(numbers) + word[start + extra], return_inverse=True)
        yield sentence[start], gram


def _similarity(
    sentence: np.ndarray, gram: np.ndarray, clip_of: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """[sentence]: its clipped cosine with each reference, averaged in a clip, summed over clips."""
    grams, clips = gram.max() + 1, clip_of[-1] + 1
    clips_with = np.bincount(np.unique(clip_of[sentence] * grams + gram) % grams)
    uses, first, count = np.unique(
        np.sort(sentence * grams + gram), return_index=True, return_counts=True
    )
    # From here on there is a row for each occurrence, in sorted order.
    sentence, gram = np.divmod(np.repeat(uses, count), grams)
    weight = np.repeat(count, count) * np.log(clips / clips_with[gram]) ** 2
    norm = np.sqrt(np.bincount(sentence, weight, len(lengths)))
    # min(a, b) is the number of k for which both sentences have a k-th occurrence.
    occurrence = np.arange(len(gram)) - np.repeat(first, count)
    _, feature = np.unique(occurrence * grams + gram, return_inverse=True)
    as_reference = weight * ratio(1 / np.bincount(clip_of)[clip_of], norm)[sentence]

    length = lengths[sentence]
    totals = np.zeros(len(lengths))
    for own in np.unique(length):
        penalty = np.exp(-((np.arange(length.max() + 1) - own) ** 2) / (2 * _SIGMA**2))
        offered = np.bincount(feature, as_reference * penalty[length])
        rows = length == own
        totals += np.bincount(sentence[rows], offered[feature[rows]], len(lengths))
    return ratio(totals, norm)


def shuffled_order(videos: Sequence[str], seed: int) -> list[int]:
    """For each clip, the clip of another video whose caption it gets. Empty with one video.

    Each caption is used once, unless one video holds more than half of the clips.
    """
    rng = random.Random(seed)
    clips_of: dict[str, list[int]] = {}
    for clip, video in enumerate(videos):
        clips_of.setdefault(video, []).append(clip)
    groups = list(clips_of.values())
    if len(groups) < 2:
        return []
    rng.shuffle(groups)
    # With each video's clips side by side, a step as long as the longest run leaves the video.
    circle = [clip for group in groups for clip in group]
    longest = max(groups, key=len)
    others = [clip for group in groups if group is not longest for clip in group]
    sources = [0] * len(videos)
    for place, clip in enumerate(circle):
        source = circle[(place + len(longest)) % len(circle)]
        sources[clip] = rng.choice(others) if videos[source] == videos[clip] else source
    return sources
