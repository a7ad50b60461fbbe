"""The validation clips on which inputs are corrupted, and the clip whose input each one gets."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.importance.record import MAX_BLOCKS, MAX_CAPTIONS
from vidgraph.metrics.cider import cider_against
from vidgraph.metrics.controls import shuffled_order


class Sample:
    """Needs a validation split of two videos or more. Copies of a file count as one video."""

    def __init__(self, corpus: Corpus, max_clips: int) -> None:
        self._split, rng = corpus.split("val"), random.Random(0)
        self._places = {clip.id: place for place, clip in enumerate(self._split)}
        videos = [corpus.copies.get(clip.video, clip.video) for clip in self._split]
        others = shuffled_order(videos, seed=0)
        by_video: dict[str, list[int]] = {}
        for place in rng.sample(range(len(videos)), len(videos)):
            by_video.setdefault(videos[place], []).append(place)
        # Every video gives one clip before any gives a second.
        turns = [(turn, place) for own in by_video.values() for turn, place in enumerate(own)]
        chosen = [place for _, place in sorted(turns, key=lambda pair: pair[0])[:max_clips]]
        numbers = {video: number for number, video in enumerate(by_video)}

        self.videos = min(len(by_video), max_clips)
        self.clips = [_with_fewer_captions(self._split[place], rng) for place in chosen]
        self.donors = {self._split[place].id: self._split[others[place]].id for place in chosen}
        # The units of the bootstrap. A video's clips are in one block.
        self.blocks: list[list[str]] = [[] for _ in range(min(self.videos, MAX_BLOCKS))]
        for place in chosen:
            self.blocks[numbers[videos[place]] % MAX_BLOCKS].append(self._split[place].id)

    def cider(self, clip: str, caption: str) -> float:
        """Score against all the clip's references, with the whole split's n-gram frequencies."""
        return 100 * self._scorer(self._places[clip], " ".join(words_of(caption)))

    @cached_property
    def _scorer(self) -> Callable[[int, str], float]:
        return cider_against(
            [[" ".join(words_of(c.text)) for c in x.captions] for x in self._split]
        )


def _with_fewer_captions(clip: Clip, rng: random.Random) -> Clip:
    count = min(len(clip.captions), MAX_CAPTIONS)
    return replace(clip, captions=tuple(rng.sample(clip.captions, count)))
