"""Looks a data set over for everything that would stop a run or spoil its result."""

import logging
import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from typing import Any

from vidgraph.cache.file_hashes import HASHES_FILE, FileHashes
from vidgraph.corpus.locate import Located, VideoFolder, locate, rows_of_replaced_videos
from vidgraph.corpus.read import empty_splits, inspect_annotations
from vidgraph.corpus.readers import READERS
from vidgraph.corpus.splits import split_corpus
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import SPLITS, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.models.families import family_of
from vidgraph.project.advice import leakage, too_few, too_small
from vidgraph.project.load import CONFIG_FILE, Dataset, load_project
from vidgraph.settings.data import DataSettings
from vidgraph.tables.chosen import Chosen
from vidgraph.video.index import VideoIndex, span_of
from vidgraph.video.probe import index_video
from vidgraph.video.worker import DecoderProcess
from vidgraph.workflow.disk import estimate_disk
from vidgraph.workflow.job import JOBS_FOLDER

log = logging.getLogger(__name__)
_RESULTS = Path("results")
_MAX_DECODERS = 8
_LOG_EVERY_VIDEOS = 200


@dataclass
class _Videos:
    indexes: dict[str, VideoIndex] = field(default_factory=dict)  # Of the intact videos.
    missing: dict[str, str] = field(default_factory=dict)  # Video -> message.
    broken: dict[str, str] = field(default_factory=dict)  # Video, or clip past its end -> message.
    unused: list[str] = field(default_factory=list)  # Paths.


def survey(
    captions: Path, videos: Path | None, timeout: float, columns: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The report that `--json` prints, and those of its problems that would stop a run."""
    if videos and not videos.is_dir():
        raise VidgraphError(f"{videos} is not a folder. Give --videos the folder of the videos.")
    folder = VideoFolder(videos) if videos else None
    dataset, settings_name = _settings(captions, early := list[str]())
    data = dataset.config.data
    configured = Path(data.captions).expanduser().resolve() == captions.resolve()
    if not configured:
        data = DataSettings()  # The config's reader and columns are for its own captions.
    chosen = Chosen.of(columns or data.columns)
    # As in a run, the config's videos may give the split, by their folders or as copies.
    listed = folder or (VideoFolder(Path(data.videos).expanduser()) if configured else None)
    annotations = inspect_annotations(captions, data.kind, chosen=chosen, videos=listed)
    chosen.check_used(captions)
    corpus, errors, notes = annotations.corpus, annotations.problems, annotations.notes
    located = locate(annotations, listed) if listed and (folder or not corpus.has_split) else None
    files = located.files if located and not dataset.config.release.kind else {}
    hashes = FileHashes(_RESULTS / JOBS_FOLDER / HASHES_FILE, save=False)
    earlier = _RESULTS / dataset.name if configured else None
    corpus = split_corpus(replace(corpus, files=files), hashes.of_videos(files.values()), earlier)
    notes += early
    notes += [f"{clip} is left out: {why}." for clip, why in corpus.left_out.items()]
    if empty := empty_splits(corpus):
        notes.append(
            f"No clip is in the split {' or '.join(empty)}, and training needs all three. "
            "Add videos, or give each one a `split`."
        )
    found = _Videos()
    if folder and located:
        errors += located.problems + rows_of_replaced_videos(annotations, folder, hashes)
        notes += located.notes
        found = _survey_videos(corpus, located, timeout, notes)

    sentences = [(c.split, words_of(caption.text)) for c in corpus.clips for caption in c.captions]
    lengths = [len(words) for _, words in sentences] or [0]
    known = {word for split, words in sentences if split == "train" for word in words}
    recipes = (dataset.variants[name].recipe for name in dataset.chosen)
    warnings = [*filter(None, [leakage(corpus), _too_small(corpus, dataset), too_few(corpus)])]
    limit = min((r.text.max_words for r in recipes if hasattr(r, "text")), default=math.inf)
    if cut := sum(length > limit for length in lengths):
        notes.append(
            f"Training reads the first {limit} words of a caption (`text.max_words`), "
            f"which cuts {cut:,} of them. Scores use the whole captions."
        )

    broken, missing = list(found.broken.values()), list(found.missing.values())
    unused = [f"{path} is unused: no caption names it." for path in found.unused]
    spread = {"shortest": min(lengths), "median": median(lengths), "longest": max(lengths)}
    disk = estimate_disk(corpus, found.indexes, dataset, len(known))
    report = {
        "source": corpus.source,
        "reading": list(corpus.reading),
        "clips": [
            {name: getattr(clip, name) for name in ("id", "video", "start", "end", "split")}
            | {"captions": [caption.text for caption in clip.captions]}
            for clip in corpus.clips
        ],
        "problems": [*errors, *broken, *missing, *unused],
        "notes": notes,
        "warnings": warnings,
        "splits": {split: _counts(corpus.split(split)) for split in SPLITS},
        "caption_words": spread,
        "training_words": len(known),
        "classes": len(corpus.classes),
        "boxes": sum(len(caption.boxes) for clip in corpus.clips for caption in clip.captions),
        "videos": folder
        and {
            "intact": len(found.indexes),
            "missing": list(found.missing),
            "broken": list(found.broken),
            "unused": found.unused,
        },
        "disk": {"settings": settings_name, "bytes": disk},
    }
    if found.indexes and dataset.config.on_bad_video == "skip":
        return report, errors
    subset = found.indexes and dataset.config.data.allow_subset
    return report, [*errors, *broken, *(() if subset else missing)]


def _too_small(corpus: Corpus, dataset: Dataset) -> str:
    recipes = {name: dataset.variants[name].recipe for name in dataset.chosen}
    trained = {name: family_of(r) for name, r in recipes.items() if family_of(r).trains}
    tuned = [name for name, family in trained.items() if family.pretrained]
    from_scratch = [
        name for name in trained if not (name in tuned or recipes[name].train.start_from)
    ]
    return too_small(corpus, from_scratch, tuned)


def _counts(clips: list[Clip]) -> dict[str, int]:
    videos, captions = {clip.video for clip in clips}, sum(len(clip.captions) for clip in clips)
    return {"videos": len(videos), "clips": len(clips), "captions": captions}


def _settings(captions: Path, notes: list[str]) -> tuple[Dataset, str]:
    """Those of the project in this folder, or else of the preset `own-videos`; and which."""
    try:
        datasets = load_project().datasets.values() if CONFIG_FILE.exists() else ()
        if real := [d for d in datasets if not READERS[d.config.data.kind].generated]:
            same = [d for d in real if Path(d.config.data.captions).resolve() == captions.resolve()]
            return (same or real)[0], str(CONFIG_FILE)
    except VidgraphError as error:
        notes.append(f"{CONFIG_FILE} is not used for the estimates: {error}")
    [dataset] = load_project(overrides={"preset": "own-videos"}).datasets.values()
    return dataset, "the preset own-videos"


def _survey_videos(corpus: Corpus, located: Located, timeout: float, notes: list[str]) -> _Videos:
    """Probes the videos, and adds what is worth knowing to `notes`."""
    missing = {v: f"{where} Fix the name, or add the file." for v, where in located.missing.items()}
    found = _Videos(missing=missing, unused=located.unused)
    _probe(located.files, timeout, found)
    splits = {}
    for clip in corpus.clips:
        if index := found.indexes.get(clip.video):
            splits[clip.video] = clip.split
            try:
                span_of(Path(located.files[clip.video]), index, clip.start, clip.end)
            except VidgraphError as error:
                found.broken[clip.id] = str(error)
    notes += [
        f"{located.files[original]} ({splits[original]}) and {located.files[copy]} "
        f"({splits[copy]}) are copies of one video in two splits."
        for copy, original in corpus.leaks.items()
        if original in splits and copy in splits
    ]
    if found.missing and splits:
        present = Counter(splits.values())
        notes.append(
            "With `allow_subset: true` a run takes the videos that are there: "
            f"{', '.join(f'{present[split]:,} {split}' for split in SPLITS)}."
        )
    return found


def _probe(files: dict[str, str], timeout: float, found: _Videos) -> None:
    """Enters each video's index, or else what is wrong with it, as the decode stage would find."""
    idle: SimpleQueue[DecoderProcess] = SimpleQueue()

    def index(path: str) -> VideoIndex:
        decoder = idle.get()
        try:
            return decoder.call(index_video, Path(path))
        finally:
            idle.put(decoder)

    with ExitStack() as stack:
        for _ in range(min(os.cpu_count() or 1, _MAX_DECODERS)):
            idle.put(stack.enter_context(DecoderProcess(timeout)))
        pool = ThreadPoolExecutor(idle.qsize())
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        jobs = {video: pool.submit(index, path) for video, path in files.items()}
        for number, (video, job) in enumerate(jobs.items(), 1):
            try:
                found.indexes[video] = job.result()
            except VidgraphError as error:
                found.broken[video] = str(error)
            if number % _LOG_EVERY_VIDEOS == 0:
                log.info("Checked %d of %d videos", number, len(files))
