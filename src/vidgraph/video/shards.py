"""The decode and sample stages of one shard. A bad video is a failure listed in the store."""

import logging
from collections import defaultdict
from pathlib import Path

from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import digest
from vidgraph.io.store import Store
from vidgraph.io.store_writer import StoreWriter
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.fingerprint import fingerprint
from vidgraph.video.index import VideoIndex
from vidgraph.video.probe import index_video
from vidgraph.video.sampling import sample_video
from vidgraph.video.spans import span_of
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)


def decode_shard(corpus: Corpus, clips: list[Clip], out: Path, timeout: float) -> None:
    """Checks and indexes the clips' videos. The store's ids are the videos' names."""
    keys, unreadable = {}, {}
    for video in dict.fromkeys(clip.video for clip in clips):
        try:
            keys[video] = fingerprint(corpus.files[video])
        except VidgraphError as error:
            keys[video], unreadable[video] = "", str(error)
    writer = StoreWriter(out, {"stage": "index"}, keys)
    for video, reason in unreadable.items():
        writer.fail(video, reason)

    missing = writer.missing()
    log.info("Indexing %d of %d videos", len(missing), len(keys))
    with DecoderProcess(timeout) as decoder:
        for video in missing:
            try:
                index = decoder.call(index_video, Path(corpus.files[video]))
            except VidgraphError as error:
                writer.fail(video, str(error))
            else:
                writer.add(video, index.arrays())
    _finish(writer)


def sample_shard(
    corpus: Corpus,
    clips: list[Clip],
    index: Path,
    out: Path,
    sampling: SamplingSettings,
    run: MotionRun,
    timeout: float,
) -> None:
    indexes = Store([index])
    keys = {
        clip.id: digest([indexes.key(clip.video), clip.start, clip.end])
        if clip.video in indexes
        else ""
        for clip in clips
    }
    writer = StoreWriter(out, {"sampling": vars(sampling), "run": vars(run)}, keys)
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
            path, its_index = Path(corpus.files[video]), VideoIndex.from_arrays(indexes[video])
            _sample_clips(decoder, path, its_index, its_clips, sampling, run, writer)
    _finish(writer)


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
