"""Reads the references that `vidgraph score` is given, and joins them into one corpus."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from vidgraph.corpus.activitynet import BOX_FRAMES, BOX_WIDTH, clips_of_one_file, read_splits
from vidgraph.corpus.annotations import stop_on
from vidgraph.corpus.read import inspect_annotations
from vidgraph.corpus.readers import find_annotations
from vidgraph.corpus.types import NO_SPLIT, Clip, Corpus
from vidgraph.errors import VidgraphError, closest
from vidgraph.io.files import is_ours
from vidgraph.metrics.protocols import dense_entry, narrowed
from vidgraph.tables.chosen import Chosen

log = logging.getLogger(__name__)
# In `dense_references`: files of ActivityNet Captions that were named singly, and so count whole.
NAMED_FILES = "named"


def read_references(
    paths: Sequence[Path],
    predicted: Collection[str],
    split: str | None = None,
    chosen: Chosen | None = None,
) -> Corpus:
    """`predicted` shows whether MSVD's clips go by name or by number."""
    corpora, dense_files = [], []
    splits: dict[str, str] = {}
    described: dict[str, list[Clip]] = {}
    boxed: list[Clip] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            hint = closest(path.name, (file.name for file in path.parent.glob("*")))
            raise VidgraphError(f"{path} does not exist{hint}. Check the path.")
        if is_ours(path):
            corpora.append(replace(Corpus.load(path), reading=(f"{path}: a run's own clips.",)))
            continue
        files = find_annotations(path)
        if files.kind != "activitynet" or path.is_dir():
            corpora.append(_corpus(path, predicted, chosen))
            continue
        by_video, origin = clips_of_one_file(files), "It has no split."
        if files["splits"]:
            splits |= read_splits(files)
            origin = f"The split is from {files['splits'][0].name}."
        log.info("%s", *files.reading("ActivityNet's JSON, of segments and sentences", origin))
        if files["entities"]:
            boxed += (clip for own in by_video.values() for clip in own)
        elif files["captions"]:
            dense_files.append({video: dense_entry(own) for video, own in by_video.items()})
            # A second file divides the same videos in another way, so only the first names clips.
            described = by_video | described
    unboxed = (clip for own in described.values() for clip in own)
    segments = {clip.id: clip for clip in (*unboxed, *boxed)}
    if clips := tuple(replace(c, split=splits.get(c.video, NO_SPLIT)) for c in segments.values()):
        withheld = tuple({clip.split for clip in clips if clip.captions[0].withheld})
        corpora.append(Corpus(clips, "ActivityNet", (), BOX_WIDTH, BOX_FRAMES, withheld))
    if not corpora:
        raise VidgraphError(f"{paths[0]} holds no captions. Add the file that has them.")
    corpus = _joined(corpora)
    for line in dict.fromkeys(line for one in corpora for line in one.reading):
        log.info("%s", line)
    if split and not corpus.has_split:
        raise VidgraphError(
            f"{paths[0]} has no splits, so its references are one set. Leave out --split, or add "
            "a `split` column (ActivityNet: split_ids_anet_entities.json). For the split that a "
            "run made, give its results/<dataset>/usable.json as the references."
        )
    if split:
        corpus = replace(corpus, clips=tuple(corpus.split(split)))
        dense_files = narrowed(dense_files, corpus.clips)
        if not corpus.clips:
            raise VidgraphError(f"{paths[0]} has no clip in the split {split}. Leave out --split.")
    return replace(corpus, dense_references=corpus.dense_references | {NAMED_FILES: dense_files})


def _corpus(path: Path, predicted: Collection[str], chosen: Chosen | None) -> Corpus:
    annotations = inspect_annotations(path, video_stems=predicted, chosen=chosen)
    stop_on(annotations.problems)
    for note in annotations.notes:
        log.warning("%s", note)
    return annotations.corpus


def _joined(corpora: list[Corpus]) -> Corpus:
    """A clip that is in several files has the captions of them all."""
    clips: dict[str, Clip] = {}
    for clip in (clip for corpus in corpora for clip in corpus.clips):
        if (earlier := clips.setdefault(clip.id, clip)) is not clip:
            captions, split = earlier.captions + clip.captions, earlier.split or clip.split
            clips[clip.id] = replace(earlier, captions=captions, split=split)
    aliases = {id_: video for corpus in corpora for id_, video in corpus.aliases.items()}
    return replace(corpora[0], clips=tuple(clips.values()), aliases=aliases)
