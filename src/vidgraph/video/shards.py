"""The decode and sample stages of one shard. A bad video is a failure listed in the store."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest
from vidgraph.io.pool import Pool, made_from
from vidgraph.io.store import Store
from vidgraph.io.store_writer import StoreWriter
from vidgraph.runtime.keys import changed, versioned
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.fingerprint import SAMPLER_VERSION, fingerprint
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video
from vidgraph.video.worker import DecoderProcess

# Version 1 of the store format names these even at their defaults. Don't add to them.
_SPELLED_OUT = ("frames", "rows_per_second", "max_rows", "short_side", "jpeg_quality")
log = logging.getLogger(__name__)


def decode_shard(
    files: Mapping[str, str],
    out: Path,
    timeout: float,
    pool: Pool | None = None,
    planned: Mapping[str, str] | None = None,
) -> None:
    """Checks and indexes videos, by name. `planned` has the fingerprints that the plan took."""
    keys, unreadable = {}, {}
    for video, file in files.items():
        try:
            keys[video] = (planned or {}).get(video) or fingerprint(file)
        except VidgraphError as error:
            keys[video], unreadable[video] = "", str(error)
    writer = StoreWriter(out, {"stage": "index"} | versioned(SAMPLER_VERSION), keys, pool)
    for video, reason in unreadable.items():
        writer.fail(video, reason)

    missing = writer.missing()
    log.info("Indexing %d of %d videos", len(missing), len(keys))
    with DecoderProcess(timeout) as decoder:
        for video in missing:
            with _as_planned(Path(files[video]), keys[video], writer) as path:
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
    run: MotionRun,
    timeout: float,
    pool: Pool | None = None,
    unneeded: Callable[[dict[str, Any], dict[str, str]], set[str]] | None = None,
) -> None:
    """`unneeded` picks, from the store's settings and keys, clips whose frames nothing reads."""
    indexes = Store([index])
    marks = {video: made_from(indexes.key(video)) for video in indexes}
    keys = {
        clip.id: digest([marks[clip.video], clip.start, clip.end]) if clip.video in marks else ""
        for clip in clips
    }
    settings = {"sampling": changed(sampling, _SPELLED_OUT), "run": changed(run)}
    writer = StoreWriter(out, settings | versioned(SAMPLER_VERSION), keys, pool)
    for clip_id in unneeded(writer.settings, keys) if unneeded else ():
        writer.omit(clip_id)
    missing = set(writer.missing())
    by_video: dict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        if clip.video in indexes.failures:
            writer.fail(clip.id, indexes.failures[clip.video])
        elif clip.id in missing:
            by_video[clip.video].append(clip)

    log.info("Sampling %d of %d clips", sum(map(len, by_video.values())), len(keys))
    with DecoderProcess(timeout) as decoder:
        for video, its_clips in by_video.items():
            with _as_planned(Path(files[video]), marks[video], writer) as path:
                its_index = VideoIndex.from_arrays(indexes[video])
                _sample_clips(decoder, path, its_index, its_clips, sampling, run, writer)
    _finish(writer)


@contextmanager
def _as_planned(path: Path, planned: str, writer: StoreWriter) -> Iterator[Path]:
    """A video that drops out during a run is not a bad one, and must not be recorded as such."""

    def check() -> None:
        with suppress(VidgraphError):
            if fingerprint(path) == planned:
                return
        writer.save()
        raise VidgraphError(
            f"{path} has gone or changed since the run was planned. Check that its folder is "
            "there, and run the same command again; finished work is kept."
        )

    check()
    yield path
    check()


def _sample_clips(
    decoder: DecoderProcess,
    path: Path,
    index: VideoIndex,
    clips: list[Clip],
    sampling: SamplingSettings,
    run: MotionRun,
    writer: StoreWriter,
) -> None:
    spans = {}
    for clip in clips:
        try:
            spans[clip.id] = span_of(path, index, clip.start, clip.end)
        except VidgraphError as error:
            writer.fail(clip.id, str(error))
    ids, waiting = list(spans), dict.fromkeys(spans)
    sampled = decoder.stream(sample_video, path, index, list(spans.values()), sampling, run)
    while True:
        try:  # Around the decoder alone: a full disk is not the video's fault.
            place, arrays = next(sampled)
        except StopIteration:
            return
        except VidgraphError as error:
            for clip_id in waiting:
                writer.fail(clip_id, str(error))
            return
        writer.add(ids[place], arrays)
        del waiting[ids[place]]


def _finish(writer: StoreWriter) -> None:
    for reason in dict.fromkeys(writer.failures.values()):
        log.warning("%s", reason)
    writer.finish()
