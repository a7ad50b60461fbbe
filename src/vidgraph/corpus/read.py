"""Reads any data set into a corpus, and ties it to its video files."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.corpus.annotations import Annotations, listing, stop_on
from vidgraph.corpus.folders import find_tables
from vidgraph.corpus.locate import Located, VideoFolder, locate, rows_of_replaced_videos
from vidgraph.corpus.readers import READERS, find_annotations
from vidgraph.corpus.splits import MADE_SPLIT, SPLITS_FILE
from vidgraph.corpus.types import CORPUS_FORMAT, SPLITS, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import is_ours
from vidgraph.io.text import read_json
from vidgraph.settings.data import DataSettings
from vidgraph.tables.chosen import Chosen

log = logging.getLogger(__name__)


def inspect_annotations(
    path: Path,
    kind: str = "table",
    video_stems: Collection[str] = (),
    chosen: Chosen | None = None,
    videos: VideoFolder | None = None,
) -> Annotations:
    """Stops only if the files can't be read at all. Faulty rows are listed in the result."""
    if is_ours(path) and read_json(path)["format"] == CORPUS_FORMAT.header["format"]:
        reading = (f"{path}: an earlier run's clips, with their split.",)
        stored = replace(Corpus.load(path), files={}, copies={}, reading=reading)
        return Annotations(stored)
    files = find_annotations(path, kind, videos.stems if videos else video_stems)
    files = replace(files, chosen=chosen or files.chosen)
    files = replace(files, find_video=videos.matches) if videos else files
    if kind == "table" and READERS[files.kind].disowns(files):
        files = replace(files, kind="table", parts=find_tables(path, files.video_stems))
    used = len(files.chosen.used)
    read = READERS[files.kind].read(files)
    if files.kind == "table" and len(files.chosen.used) == used:  # Whoever names columns knows.
        for reader in READERS.values():
            if reader.recognises and reader.recognises(files, read):
                return reader.read(files)
    if not read.corpus.reading:
        reading = (f"{path}: read as `{files.kind}`, with the split that this reader gives.",)
        return replace(read, corpus=replace(read.corpus, reading=reading))
    return read


def read_corpus(
    data: DataSettings, *, need_videos: bool, skip_missing: bool, hashes: FileHashes | None = None
) -> Corpus:
    """Without `need_videos`, as with imported features, every clip stays and `files` is empty."""
    folder = VideoFolder(Path(data.videos).expanduser())
    path, chosen = Path(data.captions).expanduser(), Chosen.of(data.columns)
    annotations = inspect_annotations(path, data.kind, chosen=chosen, videos=folder)
    chosen.check_used(path)
    stop_on(annotations.problems)
    for note in annotations.notes:
        log.warning("%s", note)
    if not need_videos:
        return annotations.corpus
    located = locate(annotations, folder)
    corpus = replace(annotations.corpus, files=located.files)
    stop_on(located.problems)
    stop_on(rows_of_replaced_videos(annotations, folder, hashes or FileHashes()))
    for note in located.notes:
        log.warning("%s", note)
    if not located.missing:
        return corpus
    if not located.files or not (data.allow_subset or skip_missing):
        raise _missing_videos(located, folder)
    return _with_present_videos(corpus, data)


def require_splits(corpus: Corpus, data: DataSettings, needed: Collection[str] = SPLITS) -> None:
    """Training needs all three, and scores the test split. Features can be made without."""
    if not (empty := " or ".join(split for split in empty_splits(corpus) if split in needed)):
        return
    if MADE_SPLIT in corpus.reading:
        raise VidgraphError(
            f"{data.captions} has no clip in the split {empty}. Add videos that are not copies of "
            f"others, or give each a `split`. To split anew, delete {SPLITS_FILE} and corpus.json "
            "in results/<dataset>/."
        )
    if corpus.absent or corpus.left_out:
        raise VidgraphError(f"{data.videos} has no video of the split {empty}. Add one of each.")
    raise VidgraphError(
        f"{data.captions} has no clip in the split {empty}. In your own table, give every video "
        "a `split` (train, val or test); for a public data set, set `data.captions` "
        "to the folder with all of its files."
    )


def empty_splits(corpus: Corpus) -> list[str]:
    present = {clip.split for clip in corpus.clips}
    return [split for split in SPLITS if split not in present]


def _missing_videos(located: Located, folder: VideoFolder) -> VidgraphError:
    if not folder.folder.is_dir():
        return VidgraphError(
            f"{folder.folder} is not a folder. Put the videos there, or set `data.videos`."
        )
    total = len(located.files) + len(located.missing)
    cure = (
        "Fix the names or add the files. To continue with those that are there, set "
        "`allow_subset: true` for the data set, or `on_bad_video: skip`."
        if located.files
        else "Check that `data.videos` is the right folder, and that the names are its files'."
    )
    return VidgraphError(
        f"Only {len(located.files):,} of the {total:,} videos are in {folder.folder}/.\n"
        f"{listing(list(located.missing.values())[:10], len(located.missing))}\n{cure}"
    )


def _with_present_videos(corpus: Corpus, data: DataSettings) -> Corpus:
    gone = [clip for clip in corpus.clips if clip.video not in corpus.files]
    skipped = {clip.id: f'no video "{clip.video}" in {data.videos}' for clip in gone}
    return replace(
        corpus,
        clips=tuple(clip for clip in corpus.clips if clip.video in corpus.files),
        dense_references={
            split: [{v: entry for v, entry in file.items() if v in corpus.files} for file in files]
            for split, files in corpus.dense_references.items()
        },
        absent=len(gone) if data.allow_subset else 0,
        left_out=corpus.left_out | ({} if data.allow_subset else skipped),
    )
