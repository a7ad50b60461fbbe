"""Fills a caption folder with one job's captions, beside any other jobs that do the same."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from tqdm import tqdm

from vidgraph.cache.keys import step_key
from vidgraph.captioning.captioner import CaptionedVideo, VideoCaptioner
from vidgraph.captioning.clips import Segment, Task
from vidgraph.captioning.folder.corrections import Corrections, warn_of
from vidgraph.captioning.folder.moves import follow_folder
from vidgraph.captioning.folder.page import cached_stills, has_page, write_page
from vidgraph.captioning.folder.results import ResultLog, may_hold
from vidgraph.captioning.folder.store import Entry, FolderStore, Output
from vidgraph.captioning.folder.views import follow_corrections, publish, unreserved
from vidgraph.captioning.names import announce_name, contested
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.progress import Progress
from vidgraph.captioning.writers.drawn import draw
from vidgraph.captioning.writers.formats import PAGE, View, as_jsonl
from vidgraph.captioning.writers.review import PAGE_FILE
from vidgraph.errors import VidgraphError
from vidgraph.io.locks import Busy, hold, locked
from vidgraph.predictions import labelled
from vidgraph.video.index import Span
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)
Videos = Mapping[Path, Sequence[Segment] | None]  # Each with its segments, if they are given.


@dataclass
class FolderFiller:
    """A job holds the lock of a video's content while it captions it, so no work is done twice."""

    store: FolderStore
    captioner: VideoCaptioner
    view: View
    draw: Path | None
    decoder: DecoderProcess
    problems: Problems
    defers_page: bool = False  # A later job writes the page, and this one only its thumbnails.
    redo: bool = False  # Captions that were made without a scan are made again.
    _names: dict[Path, str] = field(default_factory=dict)
    _corrections: Corrections = field(init=False)

    def fill(self, videos: Videos, stems: Mapping[Path, str], root: Path) -> None:
        """Caption those of `videos` that are not done.

        `stems` has the videos of all shards. The page names them by their paths from `root`.
        """
        follow_folder(self.store)
        self._corrections = Corrections(self.store)
        self._claim_names(videos, stems)
        asks_page = self.view.format == PAGE
        try:
            left = self._unfinished({v: given for v, given in videos.items() if v in self._names})
            if done := len(self._names) - len(left):
                log.info(
                    "Skipped %d of %d videos, which are done and unchanged.", done, len(videos)
                )
            with Progress(len(left)) as progress:
                while left:
                    left = self._unfinished(self._caption(left, progress), progress)
        finally:
            corrections = Corrections(self.store)  # A person may have saved more meanwhile.
            follow_corrections(self.store, corrections)
            warn_of(corrections.unused())
            if (asks_page or has_page(self.store)) and not self.defers_page:
                write_page(self.store, self.decoder, root if asks_page else None, self.problems)
        if asks_page and has_page(self.store):
            log.info("Open %s to review the captions.", self.store.path / PAGE_FILE)

    def _claim_names(self, own: Videos, stems: Mapping[Path, str]) -> None:
        """Every shard claims all contested names, in one order, so they are those of one job."""
        wanted = {video: unreserved(stem, self.view) for video, stem in stems.items()}
        shared = contested(wanted)
        by_stem: dict[str, list[Path]] = defaultdict(list)
        for video, stem in wanted.items():
            if video in own or video in shared:
                by_stem[stem].append(video)
        for stem in tqdm(by_stem, "Hashing videos", disable=None, leave=False, delay=2):
            entries = {}
            for video in by_stem[stem]:
                ignoring = suppress(VidgraphError, OSError)  # Its own shard reports it.
                with self.problems.log_and_skip(video) if video in own else ignoring:
                    entries[video] = self.store.current_entry(video)
            names = self.store.claim_names(stem, {e.path: e.content for e in entries.values()})
            for video in filter(own.__contains__, entries):
                self._names[video] = names[entries[video].path]
                announce_name(video, stems[video], self._names[video])

    def _results(self, entry: Entry) -> ResultLog:
        results = self.store.results(entry.content)
        if self.redo:
            results.forget_unscanned()
        return results

    def _reviewed_spans(self, entry: Entry) -> list[Span]:
        """Return the times of the video's corrections, which other cuts would leave unused."""
        latest = self._corrections.applied(entry, self.store.latest(entry))
        return [Span(one.start, one.end) for one in latest if one.checked]

    def _unfinished(self, videos: Videos, progress: Progress | None = None) -> Videos:
        """Return the videos that need work. The others get their files."""
        left = {}
        for video, segments in videos.items():
            with self.problems.log_and_skip(video):
                entry, key = self.store.current_entry(video), self.captioner.final_key(segments)
                file = self.store.results_file(entry.content)
                if may_hold(file, key) and key in (results := self._results(entry)):
                    with progress.finishing(video) if progress else nullcontext():
                        self._publish(video, entry, results, Output(self.view, entry.content, key))
                else:
                    left[video] = segments
        return left

    def _caption(self, videos: Videos, progress: Progress) -> Videos:
        """Caption the videos that no other job has taken. Return the others, once one is free."""
        taken: dict[Path, Path] = {}  # With their locks' files.
        held: dict[Path, tuple[Entry, ResultLog, IO[str] | None]] = {}

        def tasks() -> Iterator[Task]:
            for video, segments in videos.items():
                with self.problems.log_and_skip(video), suppress(Busy):
                    entry = self.store.current_entry(video)
                    taken[video] = self.store.results_file(entry.content).with_suffix(".lock")
                    lock = hold(taken[video], wait=False)
                    results = self._results(entry)
                    if self.captioner.final_key(segments) not in results:
                        held[video] = entry, results, lock
                        del taken[video]
                        if not video.is_dir():  # That would cost frames × segments.
                            results.is_stale = partial(self.store.has_changed, entry)
                        scan, keep = self.store.scan(entry.content), self.store.save_scan
                        pinned = self._reviewed_spans(entry) if self.redo else ()
                        yield Task(video, segments, results, scan, partial(keep, entry), pinned)
                    elif lock:
                        lock.close()

        try:
            with closing(self.captioner.run(tasks(), on_progress=progress.show)) as finished:
                for done in finished:
                    entry, results, lock = held.pop(done.path)
                    with lock or nullcontext(), progress.finishing(done.path):
                        self._finish(done, entry, results, videos[done.path])
        finally:
            for *_, lock in held.values():
                if lock:
                    lock.close()
        if taken := {video: file for video, file in taken.items() if video not in self.problems}:
            with locked(next(iter(taken.values()))):  # We hold no other, so this can't deadlock.
                pass
        return {video: videos[video] for video in taken}

    def _finish(
        self,
        done: CaptionedVideo,
        entry: Entry,
        results: ResultLog,
        given: Sequence[Segment] | None,
    ) -> None:
        with self.problems.log_and_skip(done.path):
            output = Output(self.view, entry.content, self.captioner.final_key(given))
            if results.spoilt or self.store.has_changed(entry):
                raise VidgraphError(f"{done.path} changed while it was read. Caption it again.")
            for problem in done.problems:
                self.problems.add(done.path, problem)
                output = Output(self.view, "", "")
            if done.problems and (segments := labelled(done.segments, "")):
                output = Output(self.view, "", step_key("partial", as_jsonl(segments)))
                results[output.result_key] = segments
            self._publish(done.path, entry, results, output)

    def _publish(self, video: Path, entry: Entry, results: ResultLog, output: Output) -> None:
        publish(self.store, entry, results, self._corrections, self._names[video], output)
        if segments := results.get(output.result_key):
            if self.view.format == PAGE or self.defers_page or has_page(self.store):
                cached_stills(self.store, self.decoder, entry, segments)
            if self.draw and (kept := self._corrections.kept(entry, segments)):
                draw(self.decoder, video, entry.content, kept, self.draw / self._names[video])
