"""Lets the shots of a film help each other.

Every segment is first captioned alone, which gives its draft. If the draft of a similar segment
fits its frames better than its own, it is captioned again, with that draft as a hint. Hints come
only from drafts, so the result doesn't depend on the order of the work, or on where it was killed.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vidgraph.captioning.backends.base import Backend, ClipRefused
from vidgraph.captioning.backends.served import ServedBackend
from vidgraph.captioning.check import Checker, distinct_frames
from vidgraph.captioning.clips import VideoEnd, sample_again
from vidgraph.captioning.wording import cleaned
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError
from vidgraph.models.vlm.sentences import whole_sentences
from vidgraph.predictions import Prediction
from vidgraph.video.index import Span
from vidgraph.video.sampled import SampledClip
from vidgraph.video.scan.camera import possible_moves
from vidgraph.video.scan.flags import BLANK, FROZEN
from vidgraph.video.scan.record import Scan
from vidgraph.video.worker import DecoderProcess

if TYPE_CHECKING:
    from torch import Tensor

    from vidgraph.cache.store import Arrays

log = logging.getLogger(__name__)
HINT_VERSION = 1  # Bump it when the same drafts and frames give other captions.
_NEIGHBOURS = 12  # On each side, the segments that may give a hint.
_COLOUR_LEVELS = 30  # By which their mean colours may differ.
_MARGIN = 0.01  # In match. SigLIP 2 then finds one sentence three times as likely as the other.
_MIN_HINT_MATCH = 0.1  # Below it, a hint is only the lesser of two wrong sentences.
_MIN_AGREEMENT = 0.5  # The share of their longer words that two sentences have in common.
_HINT = 'Another shot of this video shows: "{}"'
_VOTE = "Which caption is right for this video?\nA. {}\nB. {}\nAnswer with the letter."


class Contest(NamedTuple):
    """A segment's draft, and the sentences of similar segments that may fit it better."""

    draft: Prediction
    rivals: list[str]


class Hinter(ABC):
    """Building one is cheap. Subclasses differ in who judges whether a hint fits."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def fetch(self) -> None:  # noqa: B027 (a server is its own judge)
        """Download the judge, for a job that will have no internet."""

    def load(self) -> bool:
        """Load the networks, and return whether hints can be given."""
        self._backend.load()
        return self._backend.reads_hints()

    def contests(self, scan: Scan, drafts: Sequence[Prediction]) -> list[Contest]:
        """Return each draft with its rivals. One from before the scan has none, and so stays."""
        said, colours = {}, {}
        for place, draft in enumerate(drafts):
            if draft.camera and not {BLANK, FROZEN} & {*draft.flags}:
                said[place] = _first_sentence(draft.caption)
                colours[place] = scan.settled(Span(draft.start, draft.end))["colour"].mean(axis=0)

        def similar(place: int) -> Iterator[str]:
            for other in range(place - _NEIGHBOURS, place + _NEIGHBOURS + 1):
                gap = np.abs(colours[place] - colours[other]).max() if other in said else np.inf
                if other != place and gap <= _COLOUR_LEVELS:
                    yield said[other]

        rivals = {place: self._rivals(own, [*similar(place)]) for place, own in said.items()}
        return [Contest(draft, rivals.get(place, [])) for place, draft in enumerate(drafts)]

    def revised(
        self, decoder: DecoderProcess, end: VideoEnd, contests: Sequence[Contest]
    ) -> Iterator[tuple[int, Prediction]]:
        """Yield each contest's place, and its draft or the caption that replaces it."""

        def revise(sampled: "tuple[int, Arrays]") -> tuple[int, Prediction]:
            place, frames = sampled
            draft = contests[place].draft
            clip = Clip("0", str(end.task.video), "test", (), draft.start, draft.end)
            try:
                caption = self._better_caption(clip, frames, contests[place])
            except ClipRefused as refusal:
                where = f"{clip.video} [{draft.start:.1f}-{draft.end:.1f}]"
                log.warning("%s keeps its caption without a hint. %s", where, refusal)
                caption = None
            if caption and end.scan:
                moves = possible_moves(end.scan, end.spans[draft.start, draft.end])
                caption = cleaned(caption, draft.camera, moves)
            return place, replace(draft, caption=caption or draft.caption)

        sampled = sample_again(decoder, end, [one.draft for one in contests], self._backend)
        if not (threads := self._backend.concurrency):
            yield from map(revise, sampled)
            return
        # Its threads don't make Ctrl-C wait. It would decode all frames at once, so it gets a few.
        with ThreadPool(min(threads, len(contests))) as pool:
            while batch := [*islice(sampled, 2 * threads)]:
                yield from pool.imap_unordered(revise, batch)

    def _hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        return self._backend.hinted(clip, frames, _HINT.format(hint))

    @abstractmethod
    def _rivals(self, own: str, others: list[str]) -> list[str]:
        """Return those of the similar segments' sentences that are worth judging."""

    @abstractmethod
    def _better_caption(self, clip: Clip, frames: "Arrays", contest: Contest) -> str | None:
        """Return the caption that a hint gives, or None if the draft stays."""


class MatchHinter(Hinter):
    """SigLIP 2 judges. The hint, and then the new caption, must fit better than the draft."""

    def __init__(self, backend: Backend, checker: Checker) -> None:
        super().__init__(backend)
        self._checker, self._missing = checker, False

    def fetch(self) -> None:
        if not self._missing:
            try:
                self._checker.fetch()
            except VidgraphError as error:  # A model on disk must still work without internet.
                self._missing = True
                log.warning(
                    "%s Without it, each segment is captioned alone, as with --no-hints.", error
                )

    def load(self) -> bool:
        if not super().load():
            return False
        if not self._checker.loaded:
            self.fetch()
        return not self._missing and bool(self._checker.load())

    @cached_property
    def _embed(self) -> "Callable[[str], Tensor]":
        return lru_cache(8 * _NEIGHBOURS)(self._checker.load().embed_caption)

    def _rivals(self, own: str, others: list[str]) -> list[str]:
        return [other for other in dict.fromkeys(others) if other != own]

    def _better_caption(self, clip: Clip, frames: "Arrays", contest: Contest) -> str | None:
        seen = self._checker.load().embed_frames(distinct_frames(SampledClip(frames)))

        def match(caption: str) -> float:
            return float(seen @ self._embed(_first_sentence(caption)))

        own, hint = match(contest.draft.caption), max(contest.rivals, key=match)
        if match(hint) < max(own + _MARGIN, _MIN_HINT_MATCH):
            return None
        caption = self._hinted(clip, frames, hint)
        return caption if match(caption) > own else None


class VoteHinter(Hinter):
    """A served model judges for itself, so it needs no torch.

    It may be as wrong the second time, so only a draft that stands alone is contested, and only by
    a sentence on which other segments agree.
    """

    _backend: ServedBackend

    def _rivals(self, own: str, others: list[str]) -> list[str]:
        def support(sentence: str) -> int:
            return sum(map(partial(_agree, sentence), others))

        best = max(others, key=support, default=own)
        return [best] if not support(own) and support(best) > 1 else []

    def _better_caption(self, clip: Clip, frames: "Arrays", contest: Contest) -> str | None:
        own, [hint] = _first_sentence(contest.draft.caption), contest.rivals
        # A model that can't tell picks the same letter both times.
        for options, letter in (((own, hint), "b"), ((hint, own), "a")):
            answer = self._backend.answer(clip, frames, _VOTE.format(*options))
            if not _picks(answer, letter, hint):
                return None
        return self._hinted(clip, frames, hint)


def hinter_for(backend: Backend, checker: Checker) -> Hinter | None:
    """Return None for a backend that takes no prompt, or has the user's own context."""
    if not backend.takes_hints or backend.options.context:
        return None
    served = isinstance(backend, ServedBackend)
    return VoteHinter(backend) if served else MatchHinter(backend, checker)


def _first_sentence(caption: str) -> str:
    return whole_sentences(caption, 1, finished=True) or caption


def _agree(one: str, other: str) -> bool:
    # In most languages the shortest words say the least.
    first, second = (
        {w for w in words_of(s) if len(w) > 3 or not w.isascii()} for s in (one, other)
    )
    return len(first & second) >= _MIN_AGREEMENT * max(len(first | second), 1)


def _picks(answer: str, letter: str, option: str) -> bool:
    """Return whether the answer is this option. "A dog runs." is not the letter A."""
    words = [word for word in words_of(answer) if word not in ("answer", "option")]
    return words in ([letter], words_of(option), [letter, *words_of(option)])
