"""Scores files of predictions against files of references, as `vidgraph score` does."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics import matching
from vidgraph.metrics.captions import CaptionScores, Entry
from vidgraph.metrics.grounding import F1_METRICS, NO_TRUE_SENTENCES, grounding_outcomes
from vidgraph.metrics.matching import ClipFinder, nothing_matches, splits_in_use, warn_of
from vidgraph.metrics.measure import Outcomes, Unavailable
from vidgraph.metrics.prediction_files import Candidate, PredictionFile, read_predictions
from vidgraph.metrics.protocols import CorpusProtocol, DenseProtocol, Segment, dense_entry, narrowed
from vidgraph.metrics.reference_files import NAMED_FILES, read_references
from vidgraph.metrics.submissions import segment_keys
from vidgraph.predictions import Prediction
from vidgraph.settings.config import ScoreSettings
from vidgraph.tables.chosen import Chosen, quoted

_NOT_GENERATED = Unavailable("it needs boxes for generated sentences, and `eval_mode` is GT")

log = logging.getLogger(__name__)


def score_files(
    predictions: Sequence[Path],
    references: Sequence[Path],
    protocol: str | None = None,
    split: str | None = None,
    spice: str | None = None,
    columns: str | None = None,
) -> list[Outcomes]:
    """Return each system's scores. All must cover the same clips, so that they can be paired.

    Without `protocol` the form of the first predictions decides, and without `split` their clips.
    """
    first, chosen = predictions[0], Chosen.of(columns)
    systems = [read_predictions(path, chosen) for path in predictions]
    truth = read_references(references, {one.name for one in systems[0].captions}, split, chosen)
    chosen.check_used(" or ".join(map(str, [*predictions, *references])))
    systems = [system.named_as_in(truth) for system in systems]
    if protocol is None:
        protocol = systems[0].protocol
        if protocol != "corpus":
            log.info("%s is an official submission, so the protocol is %s.", first, protocol)
    for other in systems[1:]:
        if lone := _covered(systems[0], truth, protocol) ^ _covered(other, truth, protocol):
            raise VidgraphError(
                f"{first} and {other.path} are not of the same clips. Only one has "
                f"{quoted(sorted(lone))}. Give both the same, or choose a split with --split."
            )
    if protocol == "grounding":
        return [_score_grounding(system, truth) for system in systems]
    entries = [_entry(system, truth, protocol) for system in systems]
    scored = CaptionScores(entries, ScoreSettings(spice))
    return [scored.outcomes(entry) for entry in entries]


def _covered(given: PredictionFile, truth: Corpus, protocol: str) -> set[str]:
    """Return the clips that a system has predictions for, or in the dense protocol the videos."""
    if protocol == "grounding":
        return set(_grounding_predictions(given, truth))
    if protocol == "corpus":
        return set(matching.match(_captions(given), truth.clips))
    finder = ClipFinder(truth.clips)
    return {_segment(caption, finder).video for caption in _captions(given)}


def _captions(given: PredictionFile) -> list[Candidate]:
    if not given.captions:
        raise VidgraphError(f"{given.path} holds boxes but no captions. Use --protocol grounding.")
    return given.captions


def _entry(given: PredictionFile, truth: Corpus, protocol: str) -> Entry:
    warn_of("Empty captions, which score 0", [c.name for c in _captions(given) if not c.caption])
    return _corpus_entry(given, truth) if protocol == "corpus" else _dense_entry(given, truth)


def _corpus_entry(given: PredictionFile, truth: Corpus) -> Entry:
    if len(truth.dense_references[NAMED_FILES]) > 1:
        log.info("In the corpus protocol a video's segments are those of its first reference file.")
    matched = matching.match(given.captions, truth.clips)
    clips = splits_in_use(truth, matched)
    if missing := [clip.id for clip in clips if clip.id not in matched]:
        log.warning(
            "The scores cover %d of %d clips. Not scored, having no prediction: %s.",
            *(len(matched), len(clips), quoted(missing)),
        )
    clips = [clip for clip in clips if clip.id in matched]
    if clips[1:] and all(matched[c.id].caption in [x.text for x in c.captions] for c in clips):
        log.warning(
            "Every prediction of %s is one of its references, word for word. If that column is "
            "the truth, name the right one with `--columns prediction=NAME`.",
            given.path,
        )
    return Entry(CorpusProtocol(clips), tuple(matched[clip.id].caption for clip in clips))


def _dense_entry(given: PredictionFile, truth: Corpus) -> Entry:
    finder = ClipFinder(truth.clips)
    segments = [_segment(one, finder) for one in given.captions]
    counts = Counter(segment.video for segment in segments)
    predicted = {clip.id for clip in truth.clips if clip.video in counts}
    if not predicted:
        videos = list(dict.fromkeys(clip.video for clip in truth.clips))
        raise nothing_matches(given.path, segments[0].video, videos)
    files = truth.dense_references[NAMED_FILES] or _dense_files(truth, predicted)
    known = dict.fromkeys(video for file in files for video in file)
    captions = tuple(one.caption for one in given.captions)
    repeated = Counter(zip(segments, captions, strict=True))
    twice = dict.fromkeys(segment.video for (segment, _), count in repeated.items() if count > 1)
    limit = DenseProtocol.most_segments
    warn_of("Videos with no prediction, which score 0", [v for v in known if v not in counts])
    warn_of("Not scored, having no reference", [v for v in counts if v not in known])
    warn_of("Videos with a caption given twice for the same times, which counts twice", [*twice])
    too_many = [video for video, count in counts.items() if count > limit]
    warn_of(f"Videos of which only the first {limit} captions count", too_many)
    return Entry(DenseProtocol(files, segments), captions)


def _segment(caption: Candidate, finder: ClipFinder) -> Segment:
    if not (clips := finder.of_video(caption)):
        return Segment(caption.name, 0.0, 0.0)
    if caption.end is not None:
        return Segment(clips[0].video, caption.start or 0.0, caption.end)
    if (clip := finder.clip(caption)) is None or clip.end is None:
        raise _needs_times(caption.place, "each caption")
    return Segment(clip.video, clip.start or 0.0, clip.end)


def _needs_times(place: str, of: str) -> VidgraphError:
    cure = "Add `start` and `end`, or use --protocol corpus."
    return VidgraphError(f"{place}: the activitynet protocol needs the times of {of}. {cure}")


def _dense_files(corpus: Corpus, predicted: set[str]) -> list[dict[str, Any]]:
    """The data set's own files, or else one that is made from the clips' times."""
    clips = splits_in_use(corpus, predicted)
    splits = dict.fromkeys(clip.split for clip in clips)
    if all(split in corpus.dense_references for split in splits):
        return narrowed([f for split in splits for f in corpus.dense_references[split]], clips)
    by_video = defaultdict(list)
    for clip in clips:
        if clip.end is None:
            raise _needs_times(corpus.source, f'"{clip.id}"')
        by_video[clip.video].append(clip)
    return [{video: dense_entry(own) for video, own in by_video.items()}]


def _grounding_predictions(given: PredictionFile, corpus: Corpus) -> dict[str, Prediction]:
    if not given.ours and not given.grounded:
        raise VidgraphError(
            f"{given.path} has no box for each sampled frame. Give an ActivityNet-Entities "
            "submission or a run's predictions file, or use another --protocol."
        )
    return given.ours or _as_predictions(given, corpus)


def _score_grounding(given: PredictionFile, corpus: Corpus) -> Outcomes:
    predictions = _grounding_predictions(given, corpus)
    known = {clip.id: clip for clip in corpus.clips}
    if not predictions.keys() & known.keys():
        raise nothing_matches(given.path, next(iter(predictions)), list(known))
    clips = splits_in_use(corpus, predictions)
    for clip in clips:
        sentences = predictions[clip.id].true_sentences if clip.id in predictions else None
        if sentences and len(sentences) != len(clip.captions):
            raise VidgraphError(
                f'{given.path} grounds {len(sentences)} true sentences of "{clip.id}", but the '
                f"references have {len(clip.captions)}. Use the references that it was made from."
            )
    missing = [clip.id for clip in clips if clip.id not in predictions]
    extra = [name for name in predictions if name not in known]
    warn_of("No prediction, so their words are misses", missing)
    warn_of("No reference, so they lower the per-sentence scores, as officially", extra)
    clips += [Clip(name, name, "", (Caption(""),)) for name in extra]
    outcomes = grounding_outcomes(corpus, clips, predictions)
    if given.ours or isinstance(outcomes["F1_all"], Unavailable):
        return outcomes
    if given.eval_mode == "gt":
        return outcomes | dict.fromkeys(F1_METRICS, _NOT_GENERATED)
    if given.eval_mode == "gen":
        return outcomes | {"localization": Unavailable(NO_TRUE_SENTENCES)}
    log.warning(
        "%s gives no `eval_mode` (gen or GT). The F1 scores hold if its sentences were generated, "
        "and localization if they are the true ones.",
        given.path,
    )
    return outcomes


def _as_predictions(given: PredictionFile, corpus: Corpus) -> dict[str, Prediction]:
    boxes = (box for clip in corpus.clips for caption in clip.captions for box in caption.boxes)
    if any(box.frame is None for box in boxes):
        raise VidgraphError(
            f"{corpus.source} gives each box a time, and {given.path} does not say when its frames "
            "are. Score the run's own predictions file instead."
        )
    counts = (len(word.boxes) for words in given.grounded.values() for word in words)
    frames = corpus.box_frames or next(counts, 1)
    clip_of = dict(zip(segment_keys(corpus.clips), corpus.clips, strict=True))
    predictions = {}
    for (video, segment), words in given.grounded.items():
        if wrong := [len(word.boxes) for word in words if len(word.boxes) != frames]:
            raise VidgraphError(
                f'{given.path}, "{video}", segment {segment}: a word has {wrong[0]} boxes. '
                f"Give each word one box for each of the {frames} frames."
            )
        clip = clip_of.get((video, segment))
        true_sentences = None if given.eval_mode == "gen" else [words]
        name = clip.id if clip else f"{video}, segment {segment}"
        predictions[name] = Prediction("", [], list(range(frames)), words, true_sentences)
    return predictions
