"""The embeddings behind the score `match`, which are those of `vidgraph caption --check`."""

import logging
from collections import defaultdict
from pathlib import Path

from vidgraph.cache.keys import frames_key, made_from
from vidgraph.cache.pool import Pool
from vidgraph.cache.store import Store
from vidgraph.cache.store_writer import StoreWriter
from vidgraph.captioning.check import SAMPLING, Checker, distinct_frames
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.io.files import Format, digest
from vidgraph.metrics.controls import constant_caption
from vidgraph.metrics.match import VECTOR
from vidgraph.predictions import load_predictions
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.sampled import SampledClip
from vidgraph.video.sampling import sample_video
from vidgraph.video.shards import as_planned
from vidgraph.video.worker import DecoderProcess
from vidgraph.workflow.job import Job, file_keys

log = logging.getLogger(__name__)
FETCHED_FORMAT = Format("match-network", 1)


def fetch(record: Path) -> None:
    (checker := Checker("cpu")).fetch()
    FETCHED_FORMAT.write(record, {"key": checker.key})


def embed_frames(
    job: Job, root: Path, pool: Pool, corpus: Path, indexes: list[Path], store: Path
) -> None:
    """Embed each validation and test clip. It samples its own frames, whatever `sampling` says."""
    checker, usable, index = Checker(job.machine.device), Corpus.load(corpus), Store(indexes)
    clips = {clip.id: clip for clip in (*usable.split("val"), *usable.split("test"))}
    keys = {id_: frames_key(index.key(c.video), c.start, c.end) for id_, c in clips.items()}
    writer = StoreWriter(store, {"network": checker.key}, keys, job.pool(pool))
    by_video: dict[str, list[Clip]] = defaultdict(list)
    for id_ in (missing := writer.missing()):
        by_video[clips[id_].video].append(clips[id_])
    log.info("Embedding %d of %d clips", len(missing), len(keys))
    current = file_keys(root)
    with DecoderProcess(job.machine.decode_timeout) as decoder:
        for video, own in by_video.items():
            judge, timeline = checker.load(), VideoIndex.from_arrays(index[video])
            planned = Path(usable.files[video]), made_from(index.key(video))
            with as_planned(video, *planned, current, writer) as path:
                spans = [span_of(path, timeline, clip.start, clip.end) for clip in own]
                sampled = decoder.stream(sample_video, path, timeline, spans, SAMPLING, None)
                for place, arrays in sampled:
                    seen = judge.embed_frames(distinct_frames(SampledClip(arrays)))
                    writer.add(own[place].id, {VECTOR: seen.cpu().numpy()})
    writer.finish()


def embed_captions(
    job: Job,
    pool: Pool,
    corpus: Path,
    predictions: dict[str, dict[int, dict[str, Path]]],
    store: Path,
) -> None:
    """Embed each distinct caption of all variants, and that of the constant control."""
    splits = (by_split for seeds in predictions.values() for by_split in seeds.values())
    files = {path for by_split in splits for path in by_split.values()}
    texts = {one.caption for path in files for one in load_predictions(path).values()}
    if training := Corpus.load(corpus).split("train"):
        texts.add(constant_caption(training))
    checker, captions = Checker(job.machine.device), {digest(text): text for text in sorted(texts)}
    keys = {id_: id_ for id_ in captions}
    writer = StoreWriter(store, {"network": checker.key}, keys, job.pool(pool))
    log.info("Embedding %d of %d captions", len(missing := writer.missing()), len(keys))
    for id_ in missing:
        writer.add(id_, {VECTOR: checker.load().embed_caption(captions[id_]).cpu().numpy()})
    writer.finish()
