"""Gathers decoded clips into batches for a backend, and caches their captions."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from threading import Thread
from typing import Any

import numpy as np

from vidgraph.captioning.backends.base import Backend, ClipRefused, describe_in_batches
from vidgraph.captioning.clips import DecodedClip, VideoEnd
from vidgraph.captioning.wording import as_picture, cleaned
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.models.data import Data, InMemory
from vidgraph.predictions import Prediction
from vidgraph.video.scan.flags import FROZEN

MAX_HELD = 32  # Events that wait for a batch. Cached clips and bad videos never fill one.
STILL_HINT = "This is a still picture, in which nothing moves."
Event = DecodedClip | VideoEnd
# Each clip has its entry of each store, or None if it is asked about alone, as a still.
Batch = list[tuple[DecodedClip, dict[str, dict[str, np.ndarray]] | None]]
Outcome = Future[list[Prediction] | ClipRefused]  # Of a batch.
Described = tuple[list[Event], ClipRefused | None]  # A batch's events, and why it has no caption.


class Batcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._size = 1  # It grows, so that the first captions come soon.

    def captioned(
        self, events: Iterable[Event], across_videos: bool
    ) -> Generator[Event, None, None]:
        """Yield the events in their order, each clip once its caption is in its task's cache.

        A clip that the backend refuses is left out, and becomes a problem of its video.
        """
        refusals: list[str] = []
        for held, refusal in self._described(events, across_videos):
            for event in held:
                if isinstance(event, VideoEnd):
                    event.problems.extend(refusals)
                    refusals = []
                elif refusal and event.frames is not None:
                    place = f"{event.task.video} [{event.start:.1f}-{event.end:.1f}]"
                    refusals.append(f"{place} has no caption. {refusal}")
                    continue
                yield event

    def _described(self, events: Iterable[Event], across_videos: bool) -> Iterator[Described]:
        """Yield each batch's events in order, while later batches are under way."""
        window = _Window(max(self._backend.concurrency, 1))
        try:
            for held, batch in self._gathered(events, across_videos):
                window.add(held, batch, self._start(batch))
                yield from window.finished(not across_videos and isinstance(held[-1], VideoEnd))
            yield from window.finished(wait_for_all=True)
        finally:
            window.store()  # Also what came in just before a Ctrl-C.
            if window.unstored:
                self._backend.cancel()

    def _start(self, batch: Batch) -> Outcome:
        outcome: Outcome = Future()

        def describe() -> None:
            try:
                outcome.set_result(self._describe(batch) if batch else [])
            except ClipRefused as refusal:
                outcome.set_result(refusal)
            except Exception as error:
                outcome.set_exception(error)

        if batch and self._backend.concurrency:
            # A pool's threads would make Ctrl-C wait for the answers.
            Thread(target=describe, daemon=True).start()
        else:
            describe()
        if batch:
            self._size = min(2 * self._size, self._backend.batch_size)
        return outcome

    def _gathered(
        self, events: Iterable[Event], across_videos: bool
    ) -> Iterator[tuple[list[Event], Batch]]:
        held: list[Event] = []
        batch: Batch = []
        try:
            for event in events:
                if isinstance(event, DecodedClip) and event.frames is not None:
                    self._backend.load()
                    if self._is_still(event) and self._backend.reads_hints():
                        batch.append((event, None))
                    else:
                        batch.append((event, self._backend.extract(event.frames)))
                held.append(event)
                due = isinstance(event, VideoEnd) and not across_videos
                if due or len(batch) in (0, self._size) or len(held) >= MAX_HELD + self._size:
                    yield held, batch
                    held, batch = [], []
        except Exception:
            if held:
                yield held, batch  # The clips before a fault are not lost to it.
            raise
        if held:
            yield held, batch

    def _describe(self, batch: Batch) -> list[Prediction]:
        stores: dict[str, Any] = {store: InMemory() for store in self._backend.reads}
        clips, said = [], {}
        for number, (decoded, entries) in enumerate(batch):
            video = str(decoded.task.video)
            clip = Clip(str(number), video, "test", (), decoded.start, decoded.end)
            if entries is None:
                assert decoded.frames is not None
                said[clip.id] = Prediction(self._backend.hinted(clip, decoded.frames, STILL_HINT))
                continue
            clips.append(clip)
            for store, entry in entries.items():
                stores[store][clip.id] = entry
        data = Data(Corpus((), "a video's pixels"), stores)
        described = describe_in_batches(self._backend, clips, data)
        said.update(zip((clip.id for clip in clips), described, strict=True))
        return [self._worded(said[str(number)], clip) for number, (clip, _) in enumerate(batch)]

    def _is_still(self, clip: DecodedClip) -> bool:
        """Return whether to describe it as a picture. A trained model keeps its own style."""
        return FROZEN in clip.flags and self._backend.takes_any_frames

    def _worded(self, said: Prediction, clip: DecodedClip) -> Prediction:
        if said.objects:  # They count their words' places.
            return said
        caption = cleaned(said.caption, clip.camera, clip.moves)
        if self._is_still(clip):
            caption = as_picture(caption, labelled=self._backend.options.prompt is None)
        return replace(said, caption=caption)


class _Window:
    """The batches that have been started and not yet passed on, of which `size` may be running."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._waiting: deque[tuple[list[Event], Outcome]] = deque()
        self.unstored: dict[Outcome, Batch] = {}  # Running, or failed.

    def add(self, held: list[Event], batch: Batch, outcome: Outcome) -> None:
        self._waiting.append((held, outcome))
        self.unstored[outcome] = batch

    def store(self) -> None:
        """Put the captions that have come into their tasks' caches."""
        for outcome in [one for one in self.unstored if one.done() and not one.exception()]:
            batch, predictions = self.unstored.pop(outcome), outcome.result()
            if not isinstance(predictions, ClipRefused):
                for (clip, _), prediction in zip(batch, predictions, strict=True):
                    clip.task.cache[clip.key] = [_for_segment(prediction, clip)]

    def finished(self, wait_for_all: bool) -> Iterator[Described]:
        """Yield the oldest batches that are done, and wait until there is room for another."""
        while True:
            self.store()
            while self._waiting and self._waiting[0][1] not in self.unstored:
                held, outcome = self._waiting.popleft()
                yield held, result if isinstance(result := outcome.result(), ClipRefused) else None
            for outcome in filter(Future.done, self.unstored):
                outcome.result()  # A fault of the whole job doesn't wait for its turn.
            # A slow answer holds back the output, but for a while not the other requests.
            held_back = len(self._waiting) >= MAX_HELD + 2 * self._size
            full = held_back or len(self.unstored) >= self._size
            if not (self.unstored and (full or wait_for_all)):
                return
            wait(self.unstored, return_when=FIRST_COMPLETED)


def _for_segment(prediction: Prediction, clip: DecodedClip) -> Prediction:
    """Fill in what a run's predictions leave to the corpus."""
    words, times = words_of(prediction.caption), prediction.times
    objects = [replace(one, word=words[one.index], times=times) for one in prediction.objects or ()]
    return clip.entry(replace(prediction, objects=objects))
