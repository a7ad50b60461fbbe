"""The one way from a video file to its captions: scan, sample, describe, hint, box and check."""

import logging
from collections.abc import Callable, Generator, ItemsView, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vidgraph.cache.fingerprint import SAMPLER_VERSION
from vidgraph.cache.keys import caption_key, step_key
from vidgraph.captioning.backends import choose_backend
from vidgraph.captioning.backends.base import BackendOptions
from vidgraph.captioning.batches import Batcher
from vidgraph.captioning.boxes import BoxFinder, BoxOptions
from vidgraph.captioning.check import DOUBTFUL, Checker, with_match
from vidgraph.captioning.clips import (
    CUTTING_VERSION,
    Cutting,
    DecodedClip,
    Segment,
    Task,
    VideoEnd,
    index_only,
    read_clips,
)
from vidgraph.captioning.hints import HINT_VERSION, hinter_for
from vidgraph.captioning.writers.files import RECORDS
from vidgraph.errors import VidgraphError, is_out_of_memory
from vidgraph.predictions import Prediction, labelled
from vidgraph.system.environment import how_to_install
from vidgraph.video.container import job_cores
from vidgraph.video.pool import read_videos
from vidgraph.video.scan.flags import BLANK
from vidgraph.video.worker import DEFAULT_TIMEOUT, DecoderProcess

log = logging.getLogger(__name__)
MIN_WINDOW_SECONDS = 0.5
MAX_DECODERS = 8  # Each is a process, with its own copy of the libraries.
OnProgress = Callable[[int, int], object]  # Gets a video's finished steps, and their total.
# Gets the places of some segments, and yields a place in that list with its segment's result.
Step = Callable[[list[int]], Iterable[tuple[int, Prediction]]]


@dataclass
class CaptionedVideo:
    """The segments that got a caption, and why any others did not."""

    path: Path
    segments: list[Prediction] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class VideoCaptioner:
    """Captions video files, with a model and networks that it loads once.

    `model_folder` is a model folder of a run, a transformers folder or a name on huggingface.co.
    Without it, the default pretrained model is used. `prompt` is the instruction to a
    video-language model, and `frames` how many frames of a clip a pretrained one sees.

    `server` is the address of an OpenAI-compatible server, which needs no torch here. The first
    argument is then its model's name, and `concurrency` the number of requests at once.

    `boxes` finds each noun phrase of a caption in the video. `scenes` captions each shot.
    `context` tells the model what the footage is about. Without it, the segments of a video give
    each other `hints`. `check` gives each caption a `match`.

    `window` cuts every video into equal parts of at most that many seconds. Without it, a video
    of up to a minute gets one caption, and a longer one a caption for every 20 seconds or so.
    `timeout` is how long decoding may make no progress. `trust_code` lets a folder that holds a
    model class of its own run it. Without `mixed_precision`, the caption is computed in float32.
    With `lazy`, a network is loaded only when a clip needs it.
    """

    def __init__(
        self,
        model_folder: Path | str | None = None,
        device: str = "auto",
        *,
        server: str | None = None,
        concurrency: int | None = None,
        prompt: str | None = None,
        context: str | None = None,
        hints: bool = True,
        frames: int | None = None,
        boxes: bool | BoxOptions = False,
        check: bool = False,
        scenes: bool = False,
        window: float | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        trust_code: bool = False,
        mixed_precision: bool = True,
        lazy: bool = False,
    ) -> None:
        if window is not None and not window >= MIN_WINDOW_SECONDS:
            raise VidgraphError(
                f"A window of {window:g} s is too short. Give {MIN_WINDOW_SECONDS} s or more."
            )
        model = None if model_folder is None else str(model_folder)
        options = BackendOptions(model, device, prompt, frames, trust_code, mixed_precision)
        options = replace(options, server=server, concurrency=concurrency, context=context)
        self.backend = choose_backend(options)
        box_options = BoxOptions() if boxes is True else boxes
        self.finder = BoxFinder(box_options, device) if box_options else None
        checker = Checker(device)
        self.checker = checker if check else None
        hinter = hinter_for(self.backend, checker)
        self.hinter, self._without_hints = hinter if hints else None, bool(hinter and not hints)
        self._parts = [part for part in (self.backend, self.finder, self.checker) if part]
        self.libraries = [name for part in self._parts for name in part.libraries]
        self.cutting, self.timeout = Cutting(window and float(window), scenes), timeout
        self._batcher, self._told_of_scenes = Batcher(self.backend), False
        if not lazy:
            self.load()

    def check(self, out: Path | None = None) -> None:
        """Refuse missing libraries and a wrong model, before any weights are fetched.

        `out` is the caption folder to be filled, which knows the model that a server had.
        """
        if missing := [name for name in dict.fromkeys(self.libraries) if not find_spec(name)]:
            raise VidgraphError(f"This model needs {', '.join(missing)}. {how_to_install(missing)}")
        if out:
            self.backend.resume(out / RECORDS)
        self.result_key(None)

    def load(self) -> None:
        """Load every network now."""
        self.check()
        with _memory_explained():
            for part in self._parts:
                part.load()

    @cached_property
    def _key(self) -> str:
        sampling = [SAMPLER_VERSION, *self.backend.sampling()]
        return caption_key({"sampling": sampling, "backend": self.backend.settings()})

    def clip_key(self, start: float, end: float) -> str:
        """Return the cache key of one clip's caption."""
        return step_key(self._key, f"{start:.3f}-{end:.3f}")

    def boxes_key(self, segment: Prediction) -> str:
        """Return the cache key of one caption's boxes."""
        return step_key(
            self.finder and self.finder.key, segment.start, segment.end, segment.caption
        )

    def result_key(self, segments: Sequence[Segment] | None, boxes: bool = True) -> str:
        """Return the cache key of a whole video's captions, with our boxes or with none."""
        cutting: list[Any] = [CUTTING_VERSION, *self.cutting]
        if segments is not None:
            cutting = [[time if time is None else float(time) for time in one] for one in segments]
        key = step_key(self._key, self.finder.key if self.finder and boxes else None, cutting)
        return step_key(key, "no hints") if self._without_hints else key

    def final_key(self, segments: Sequence[Segment] | None) -> str:
        """Return the cache key of all that was asked for of a video, its matches included."""
        key = self.result_key(segments)
        return step_key(key, self.checker.key) if self.checker else key

    def caption(
        self, video: Path | str, segments: Sequence[Segment] | None = None
    ) -> list[Prediction]:
        """Return the captions in order of time. A bad video or segment raises VidgraphError."""
        [captioned] = self.caption_each([(video, segments)])
        if captioned.problems:
            raise VidgraphError("\n".join(captioned.problems))
        return captioned.segments

    def caption_each(
        self, videos: Iterable[tuple[Path | str, Sequence[Segment] | None]]
    ) -> Generator[CaptionedVideo, None, None]:
        """Caption (video, segments) pairs. A bad video gets `problems`, and the rest are done."""
        tasks = (Task(Path(video), segments) for video, segments in videos)
        # An iterator's next video may wait for this one's result, so no batch spans its videos.
        return self.run(tasks, across_videos=isinstance(videos, Sequence | ItemsView))

    def run(
        self,
        tasks: Iterable[Task],
        across_videos: bool = True,
        on_progress: OnProgress = lambda done, total: None,
    ) -> Generator[CaptionedVideo, None, None]:
        """Caption the tasks in order. Each step's result goes into its task's cache at once."""
        done: list[Prediction] = []
        self.result_key(None)  # Settings are resolved here, and not in the reading thread.
        # A local model needs the cores itself, and has no concurrency.
        at_once = max(self.backend.concurrency, 1) if across_videos else 1
        decoders = min(at_once, job_cores(), MAX_DECODERS)
        with (
            DecoderProcess(self.timeout) as second,
            closing(read_videos(self._read, tasks, decoders, self.timeout)) as events,
            closing(self._batcher.captioned(events, across_videos)) as captioned,
            _memory_explained(),
        ):
            for event in captioned:
                task = event.task
                if isinstance(event, DecodedClip):
                    done.append(_entry_of(event))
                    on_progress(len(done), event.total * (2 if self.finder else 1))
                    continue
                plain_key = self.result_key(task.segments, boxes=False)
                captions = task.cache.get(plain_key)
                captions = captions or self._with_hints(self._in_order(done, task), event, second)
                segments = self._with_boxes(captions, event, second, on_progress)
                segments = self._with_matches(segments, event, second)
                if not event.problems:
                    task.cache[plain_key] = captions
                    task.cache[self.final_key(task.segments)] = segments
                yield CaptionedVideo(task.video, labelled(segments, task.video), event.problems)
                done = []

    def _read(self, decoder: DecoderProcess, task: Task) -> Iterator[DecodedClip | VideoEnd]:
        """Read a task's clips. If it has its captions, it keeps its segments as they are."""
        if self.result_key(task.segments, boxes=False) in task.cache:
            return index_only(decoder, task)
        return read_clips(decoder, task, self.cutting, self.backend, self.clip_key)

    def _in_order(self, done: list[Prediction], task: Task) -> list[Prediction]:
        done = sorted(done, key=lambda segment: (segment.start, segment.end))
        in_windows = task.segments is None and len(done) > 1 and not self.cutting.scenes
        if in_windows and not self._told_of_scenes:
            self._told_of_scenes = True
            log.info(
                "%s is cut into %d equal windows. With --scenes, it is cut where its shots change.",
                *(task.video, len(done)),
            )
        return done

    def _with_hints(
        self, drafts: list[Prediction], end: VideoEnd, decoder: DecoderProcess
    ) -> list[Prediction]:
        if not ((hinter := self.hinter) and end.scan):
            return drafts
        contests = hinter.contests(end.scan, drafts)
        keys = [
            step_key(self.clip_key(one.start, one.end), HINT_VERSION, one.caption, rivals)
            if rivals
            else None
            for one, rivals in contests
        ]

        def revise(places: list[int]) -> Iterable[tuple[int, Prediction]]:
            chosen = [contests[place] for place in places]
            return hinter.revised(decoder, end, chosen) if hinter.load() else ()

        pairs = [*zip(drafts, _cached_step(revise, drafts, keys, end), strict=True)]
        if changed := sum(draft.caption != found.caption for draft, found in pairs):
            log.info(
                "%s: %d of %d captions were rewritten, with a hint from a similar segment.",
                *(end.task.video, changed, len(drafts)),
            )
        return [replace(draft, caption=found.caption) for draft, found in pairs]

    def _with_boxes(
        self,
        segments: list[Prediction],
        end: VideoEnd,
        decoder: DecoderProcess,
        on_progress: OnProgress,
    ) -> list[Prediction]:
        if not ((finder := self.finder) and (index := end.index)):
            return segments

        def find(places: list[int]) -> Iterable[tuple[int, Prediction]]:
            finder.load()
            return finder.with_boxes(decoder, end.task.video, index, [segments[p] for p in places])

        keys = [None if BLANK in one.flags else self.boxes_key(one) for one in segments]
        steps = 2 * len(keys)
        found = _cached_step(find, segments, keys, end, lambda n: on_progress(steps - n, steps))
        return [*map(_boxed, segments, found)]

    def _with_matches(
        self, segments: list[Prediction], end: VideoEnd, decoder: DecoderProcess
    ) -> list[Prediction]:
        if not ((checker := self.checker) and (index := end.index)):
            return segments

        def compare(places: list[int]) -> Iterable[tuple[int, Prediction]]:
            checker.load()
            chosen = [segments[place] for place in places]
            matches = checker.matches(decoder, end.task.video, index, chosen)
            return ((place, with_match(chosen[place], match)) for place, match in matches)

        keys = [step_key(checker.key, one.start, one.end, one.caption) for one in segments]
        pairs = zip(segments, _cached_step(compare, segments, keys, end), strict=True)
        checked = [with_match(one, found.match) for one, found in pairs]
        if doubtful := sum(DOUBTFUL in one.flags for one in checked):
            log.info(
                "%s: %d of %d captions are doubtful. --format json says which.",
                *(end.task.video, doubtful, len(checked)),
            )
        return checked


def _cached_step(
    step: Step,
    segments: list[Prediction],
    keys: Sequence[str | None],
    end: VideoEnd,
    on_result: Callable[[int], object] = lambda left: None,
) -> list[Prediction]:
    """Return each segment's result of a step, and compute and cache those that are missing.

    A segment without a key or a result is returned as it is. A fault in calling `step`, which loads
    its network, stops the job. One in a result is only this video's problem. `on_result` gets
    the number that are left.
    """
    cache = end.task.cache
    if needed := {key: place for place, key in enumerate(keys) if key and key not in cache}:
        waiting, results = [*needed], step([*needed.values()])
        try:
            for done, (place, result) in enumerate(results, 1):
                cache[waiting[place]] = [result]
                on_result(len(waiting) - done)
        except VidgraphError as error:
            end.problems.append(str(error))
    pairs = zip(segments, keys, strict=True)
    return [cache[key][0] if key and key in cache else one for one, key in pairs]


def _entry_of(clip: DecodedClip) -> Prediction:
    """Return a captioned clip's entry. One that an earlier release made stays as it is."""
    if clip.plain and clip.key not in clip.task.cache:
        clip.task.cache[clip.key] = [clip.entry(Prediction(clip.plain, objects=[]))]
    [cached] = clip.task.cache[clip.key]
    # Whether it is a duplicate depends on which other segments there are.
    return replace(cached, flags=clip.flags) if cached.camera and clip.camera else cached


def _boxed(segment: Prediction, found: Prediction) -> Prediction:
    if BLANK in segment.flags:
        return replace(segment, unsupported=())
    return replace(found, flags=segment.flags, camera=segment.camera)


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, VidgraphError) or not is_out_of_memory(error):
            raise
        raise VidgraphError(
            "There is too little memory for this model. Close other programs, or choose fewer "
            "frames or a smaller model, such as HuggingFaceTB/SmolVLM2-256M-Video-Instruct."
        ) from error
