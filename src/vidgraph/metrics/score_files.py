"""Scores a file of predictions against files of references, as `vidgraph score` does."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.captions import CaptionScores, Entry
from vidgraph.metrics.corpus_protocol import CorpusProtocol
from vidgraph.metrics.dense_protocol import MAX_SEGMENTS_A_VIDEO, DenseProtocol, Segment
from vidgraph.metrics.grounding_files import score_grounding
from vidgraph.metrics.matching import ClipFinder, match, named, nothing_matches, splits_in_use
from vidgraph.metrics.measure import Outcomes
from vidgraph.metrics.prediction_files import PredictionFile, Said, read_predictions
from vidgraph.metrics.reference_files import References, read_references
from vidgraph.metrics.spice_jars import find_spice_jars

log = logging.getLogger(__name__)


def score_files(
    predictions: Path,
    references: Sequence[Path],
    protocol: str | None = None,
    split: str | None = None,
    spice: str | None = None,
) -> Outcomes:
    """Without `protocol` the form of the predictions decides, and without `split` their clips."""
    said = read_predictions(predictions)
    if protocol is None and (protocol := said.protocol) != "corpus":
        log.info("%s is an official submission, so the protocol is %s.", predictions, protocol)
    truth = read_references(references, {one.name for one in said.captions})
    if split:
        truth = _only_split(truth, split, references[0])
    if protocol == "grounding":
        return score_grounding(said, truth.corpus)
    if not said.captions:
        raise VidgraphError(f"{predictions} holds boxes but no captions. Use --protocol grounding.")
    if empty := [one.name for one in said.captions if not one.caption]:
        log.warning("Empty captions, which score 0 (%d): %s.", len(empty), named(empty))
    entry = _corpus_entry(said, truth) if protocol == "corpus" else _dense_entry(said, truth)
    return CaptionScores([entry], find_spice_jars(spice)).outcomes(entry)


def _only_split(truth: References, split: str, path: Path) -> References:
    if not (clips := truth.corpus.split(split)):
        raise VidgraphError(
            f"{path} has no clip in the split {split}. Leave out --split, or for ActivityNet add "
            "split_ids_anet_entities.json to the references."
        )
    videos = {clip.video for clip in clips}
    files = [{v: entry for v, entry in file.items() if v in videos} for file in truth.dense_files]
    return References(replace(truth.corpus, clips=tuple(clips)), files)


def _corpus_entry(said: PredictionFile, truth: References) -> Entry:
    if len(truth.dense_files) > 1:
        log.info("In the corpus protocol a video's segments are those of its first reference file.")
    matched = match(said.captions, truth.corpus.clips)
    clips = splits_in_use(truth.corpus, matched)
    if missing := [clip.id for clip in clips if clip.id not in matched]:
        log.warning(
            "The scores cover %d of %d clips. Not scored, having no prediction: %s.",
            *(len(matched), len(clips), named(missing)),
        )
    clips = [clip for clip in clips if clip.id in matched]
    texts = [[caption.text for caption in clip.captions] for clip in clips]
    protocol = CorpusProtocol(texts, [clip.video for clip in clips])
    return Entry(protocol, tuple(matched[clip.id].caption for clip in clips))


def _dense_entry(said: PredictionFile, truth: References) -> Entry:
    finder = ClipFinder(truth.corpus.clips)
    segments = [_segment(one, finder) for one in said.captions]
    counts = Counter(segment.video for segment in segments)
    predicted = {clip.id for clip in truth.corpus.clips if clip.video in counts}
    if not predicted:
        videos = list(dict.fromkeys(clip.video for clip in truth.corpus.clips))
        raise nothing_matches(said.path, segments[0].video, videos)
    files = truth.dense_files or _dense_files(truth.corpus, splits_in_use(truth.corpus, predicted))
    known = dict.fromkeys(video for file in files for video in file)
    captions = tuple(one.caption for one in said.captions)
    repeated = Counter(zip(segments, captions, strict=True))
    for fault, videos in {
        "Videos with no prediction, which score 0": [v for v in known if v not in counts],
        "Not scored, having no reference": [v for v in counts if v not in known],
        "Videos with a caption given twice for the same times, which counts twice": list(
            dict.fromkeys(segment.video for (segment, _), count in repeated.items() if count > 1)
        ),
        f"Videos of which only the first {MAX_SEGMENTS_A_VIDEO} captions count": [
            video for video, count in counts.items() if count > MAX_SEGMENTS_A_VIDEO
        ],
    }.items():
        if videos:
            log.warning("%s (%d): %s.", fault, len(videos), named(videos))
    return Entry(DenseProtocol(files, segments), captions)


def _segment(said: Said, finder: ClipFinder) -> Segment:
    if not (clips := finder.of_video(said.name)):
        return Segment(said.name, 0.0, 0.0)
    if said.end is not None:
        return Segment(clips[0].video, said.start or 0.0, said.end)
    if (clip := finder.clip(said)) is None or clip.end is None:
        raise VidgraphError(
            f"{said.place}: the activitynet protocol needs the times of each caption. "
            "Add `start` and `end`, or use --protocol corpus."
        )
    return Segment(clip.video, clip.start or 0.0, clip.end)


def _dense_files(corpus: Corpus, clips: list[Clip]) -> list[dict[str, Any]]:
    """The data set's own files, or else one that is made from the clips' times."""
    splits = dict.fromkeys(clip.split for clip in clips)
    if all(split in corpus.dense_references for split in splits):
        videos = {clip.video for clip in clips}
        files = (file for split in splits for file in corpus.dense_references[split])
        return [{v: entry for v, entry in file.items() if v in videos} for file in files]
    made: dict[str, Any] = {}
    for clip in clips:
        if clip.end is None:
            raise VidgraphError(
                f'{corpus.source}: the activitynet protocol needs the times of "{clip.id}". '
                "Add `start` and `end`, or use --protocol corpus."
            )
        entry = made.setdefault(clip.video, {"timestamps": [], "sentences": []})
        entry["timestamps"] += [(clip.start or 0.0, clip.end)] * len(clip.captions)
        entry["sentences"] += [caption.text for caption in clip.captions]
    return [made]
