"""The decode and sample stages of one shard. A bad video is a failure listed in the store."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vidgraph.cache.file_keys import FileKeys
from vidgraph.cache.keys import (
    frames_key,
    frames_settings,
    index_settings,
    made_from,
    without_window,
)
from vidgraph.cache.pool import Pool
from vidgraph.cache.store import Arrays, Store
from vidgraph.cache.store_writer import StoreWriter
from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)


def decode_shard(
    files: Mapping[str, str],
    out: Path,
    timeout: float,
    pool: Pool | None = None,
    planned: Mapping[str, str] | None = None,
    file_keys: FileKeys | None = None,
) -> None:
    """Checks and indexes videos, by name. `planned` has the keys that the plan gave them."""
    file_keys, keys, unreadable = file_keys or FileKeys(), {}, {}
    for video, file in files.items():
        try:
            keys[video] = (planned or {}).get(video) or file_keys.of(Path(file), video)
        except VidgraphError as error:
            keys[video], unreadable[video] = "", str(error)
        except OSError as error:
            keys[video] = ""
            unreadable[video] = f"{file}: {error.strerror}. Check its path and permissions."
    writer = StoreWriter(out, index_settings(), keys, pool)
    for video, reason in unreadable.items():
        writer.fail(video, reason)
    missing = writer.missing()
    log.info("Indexing %d of %d videos", len(missing), len(keys))
    with DecoderProcess(timeout) as decoder:
        for video in missing:
            with as_planned(video, Path(files[video]), keys[video], file_keys, writer) as path:
                try:
                    index = decoder.call(index_video, path)
                except VidgraphError as error:
                    writer.fail(video, str(error))
                    continue
            writer.add(video, index.arrays())
    _finish(writer)


def sample_shard(
    files: Mapping[str, str],
    clips: Sequence[Clip],
    index: Path,
    out: Path,
    sampling: SamplingSettings,
    window: MotionRun | None,
    timeout: float,
    pool: Pool | None = None,
    unneeded: Callable[[dict[str, Any], dict[str, str]], set[str]] | None = None,
    file_keys: FileKeys | None = None,
) -> None:
    """`unneeded` picks, from the store's settings and keys, clips whose frames nothing reads."""
    file_keys, indexes = file_keys or FileKeys(), Store([index])
    marks = {video: made_from(indexes.key(video)) for video in indexes}
    keys = {
        clip.id: frames_key(marks[clip.video], clip.start, clip.end) if clip.video in marks else ""
        for clip in clips
    }
    writer = StoreWriter(out, frames_settings(sampling, window), keys, pool)
    for clip_id in unneeded(writer.settings, keys) if unneeded else ():
        writer.omit(clip_id)
    if pool and not pool.repeat and not (window and window.frames):
        _reuse_fuller_frames(writer, keys, pool, with_steps=window is not None)
    missing = set(writer.missing())
    by_video: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if clip.video in indexes.failures:
            writer.fail(clip.id, indexes.failures[clip.video])
        elif clip.id in missing:
            by_video[clip.video].append(clip)

    def sampled(decoder: DecoderProcess, video: str, path: Path) -> Iterator[tuple[str, Arrays]]:
        """The caller stores what it yields, so that a full disk is not the video's fault."""
        timeline, spans = VideoIndex.from_arrays(indexes[video]), {}
        for clip in by_video[video]:
            try:
                spans[clip.id] = span_of(path, timeline, clip.start, clip.end)
            except VidgraphError as error:
                writer.fail(clip.id, str(error))
        waiting = dict(enumerate(spans))
        stream = decoder.stream(sample_video, path, timeline, [*spans.values()], sampling, window)
        try:
            for place, arrays in stream:
                yield waiting.pop(place), arrays
        except VidgraphError as error:
            for clip_id in waiting.values():
                writer.fail(clip_id, str(error))

    log.info("Sampling %d of %d clips", sum(map(len, by_video.values())), len(keys))
    with DecoderProcess(timeout) as decoder:
        for video in by_video:
            with as_planned(video, Path(files[video]), marks[video], file_keys, writer) as path:
                for clip_id, arrays in sampled(decoder, video, path):
                    writer.add(clip_id, arrays)
    _finish(writer)


def _reuse_fuller_frames(
    writer: StoreWriter, keys: Mapping[str, str], pool: Pool, with_steps: bool
) -> None:
    """Takes the missing clips from frames that were stored with windows, and decodes no video."""
    missing = {(clip, keys[clip]) for clip in writer.missing()}
    parts = [*pool.earlier_parts(writer.settings), *sorted(pool.folder.glob("*/**/[!.]*.h5"))]
    for path in reversed(parts) if missing else ():
        try:
            part = Store([path])
        except VidgraphError:  # It is damaged, or another job has just replaced it.
            continue
        if part.settings["run"] and without_window(part.settings) == without_window(
            writer.settings
        ):
            for clip in part:
                if (name := (clip, made_from(part.key(clip)))) in missing:
                    writer.add(clip, SampledClip(part[clip]).without_windows(with_steps))
                    missing.remove(name)


@contextmanager
def as_planned(
    video: str, path: Path, planned: str, file_keys: FileKeys, writer: StoreWriter
) -> Iterator[Path]:
    """A video that drops out during a run is not a bad one, and must not be recorded as such."""

    def check() -> None:
        with suppress(OSError, VidgraphError):
            if file_keys.of(path, video) == planned:
                return
        writer.save()
        raise VidgraphError(
            f"{path} has gone or changed since the run was planned. Check that its folder is "
            "there, and run the same command again; finished work is kept."
        )

    check()
    yield path
    check()


def _finish(writer: StoreWriter) -> None:
    for reason in dict.fromkeys(writer.failures.values()):
        log.warning("%s", reason)
    writer.finish()
