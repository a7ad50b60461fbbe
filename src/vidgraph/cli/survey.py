"""Looks a data set over for everything that would stop a run or spoil its result."""

import logging
import os
import statistics
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from vidgraph.corpus.annotations import Annotations
from vidgraph.corpus.locate import VideoFolder, locate
from vidgraph.corpus.read import empty_splits, inspect_annotations
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import SPLITS, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.video.fingerprint import fingerprint
from vidgraph.video.index import VideoIndex
from vidgraph.video.probe import index_video
from vidgraph.video.spans import span_of
from vidgraph.video.worker import DecoderProcess

log = logging.getLogger(__name__)
_MAX_DECODERS = 8
_LOG_EVERY_VIDEOS = 200


@dataclass
class VideoSurvey:
    indexes: dict[str, VideoIndex] = field(default_factory=dict)  # Of the intact videos.
    missing: dict[str, str] = field(default_factory=dict)  # Video -> message.
    broken: dict[str, str] = field(default_factory=dict)  # Video, or clip past its end -> message.
    unused: list[str] = field(default_factory=list)  # Paths.


@dataclass(frozen=True)
class Survey:
    corpus: Corpus
    counts: dict[str, dict[str, int]]  # Split -> its numbers of videos, clips and captions.
    lengths: list[int]  # Words of each caption.
    training_words: int  # Different words in the training split.
    videos: VideoSurvey | None
    errors: list[str]  # Faulty rows and names. Each stops a run, whatever its settings.
    notes: list[str]

    @property
    def length_summary(self) -> dict[str, float]:
        lengths = self.lengths or [0]
        median = statistics.median(lengths)
        return {"shortest": min(lengths), "median": median, "longest": max(lengths)}


def survey(captions: Path, videos: Path | None, timeout: float) -> Survey:
    if videos and not videos.is_dir():
        raise VidgraphError(f"{videos} is not a folder. Give --videos the folder of the videos.")
    folder = VideoFolder(videos) if videos else None
    annotations = inspect_annotations(captions, video_stems=folder.stems if folder else ())
    corpus = annotations.corpus
    errors, notes = list(annotations.problems), list(annotations.notes)
    notes += [f"{clip} is left out: {why}." for clip, why in corpus.left_out.items()]
    if empty := empty_splits(corpus):
        notes.append(
            f"No clip is in the split {' or '.join(empty)}, and a run needs all three. "
            "Add videos, or give each one a `split`."
        )
    found = _survey_videos(annotations, folder, timeout, errors, notes) if folder else None

    counts, known = {}, set()
    lengths: list[int] = []
    for split in SPLITS:
        clips = corpus.split(split)
        sentences = [words_of(caption.text) for clip in clips for caption in clip.captions]
        counts[split] = {
            "videos": len({clip.video for clip in clips}),
            "clips": len(clips),
            "captions": len(sentences),
        }
        lengths += map(len, sentences)
        if split == "train":
            known = {word for sentence in sentences for word in sentence}
    return Survey(corpus, counts, lengths, len(known), found, errors, notes)


def _survey_videos(
    annotations: Annotations,
    folder: VideoFolder,
    timeout: float,
    errors: list[str],
    notes: list[str],
) -> VideoSurvey:
    located = locate(annotations, folder)
    missing = {v: f"{where} Fix the name, or add the file." for v, where in located.missing.items()}
    found = VideoSurvey(missing=missing, unused=located.unused)
    for video, result in _probe(located.files, timeout).items():
        if isinstance(result, str):
            found.broken[video] = result
        else:
            found.indexes[video] = result
    errors += located.problems
    splits = {}
    for clip in annotations.corpus.clips:
        if index := found.indexes.get(clip.video):
            splits[clip.video] = clip.split
            try:
                span_of(Path(located.files[clip.video]), index, clip.start, clip.end)
            except VidgraphError as error:
                found.broken[clip.id] = str(error)
    notes += _copies_across_splits(located.files, splits)
    if found.missing and splits:
        present = Counter(splits.values())
        notes.append(
            "With `allow_subset: true` a run takes the videos that are there: "
            f"{', '.join(f'{present[split]:,} {split}' for split in SPLITS)}."
        )
    return found


def _probe(files: dict[str, str], timeout: float) -> dict[str, VideoIndex | str]:
    """Each video's index, or else what is wrong with it, as the decode stage would find."""
    decoders = [DecoderProcess(timeout) for _ in range(min(os.cpu_count() or 1, _MAX_DECODERS))]
    idle: SimpleQueue[DecoderProcess] = SimpleQueue()
    for decoder in decoders:
        idle.put(decoder)

    def probe(path: str) -> VideoIndex | str:
        decoder = idle.get()
        try:
            return decoder.call(index_video, Path(path))
        except VidgraphError as error:
            return str(error)
        finally:
            idle.put(decoder)

    results = {}
    pool = ThreadPoolExecutor(len(decoders))
    try:
        for video, result in zip(files, pool.map(probe, files.values()), strict=True):
            results[video] = result
            if len(results) % _LOG_EVERY_VIDEOS == 0:
                log.info("Checked %d of %d videos", len(results), len(files))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for decoder in decoders:
            decoder.close()
    return results


def _copies_across_splits(files: dict[str, str], splits: dict[str, str]) -> list[str]:
    copies: dict[str, dict[str, str]] = defaultdict(dict)
    for video, split in splits.items():
        copies[fingerprint(files[video])].setdefault(split, files[video])
    return [
        f"{' and '.join(f'{path} ({split})' for split, path in paths.items())} are copies of one "
        "video in two splits, which flatters the scores. Keep one of them."
        for paths in copies.values()
        if len(paths) > 1
    ]
