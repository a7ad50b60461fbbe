"""Scores the boxes in an official submission, or in one of this project's predictions files."""

import logging

from vidgraph.corpus.types import Caption, Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.clip_grounding import NO_TRUE_SENTENCES, grounding_outcomes
from vidgraph.metrics.grounding import F1_METRICS
from vidgraph.metrics.matching import named, nothing_matches, splits_in_use
from vidgraph.metrics.measure import Outcomes, Unavailable
from vidgraph.metrics.prediction_files import PredictionFile
from vidgraph.metrics.submissions import segment_keys
from vidgraph.models.predictions import Prediction

_NOT_GENERATED = Unavailable("it needs boxes for generated sentences, and `eval_mode` is GT")

log = logging.getLogger(__name__)


def score_grounding(said: PredictionFile, corpus: Corpus) -> Outcomes:
    if not said.ours and not said.grounded:
        raise VidgraphError(
            f"{said.path} has no box for each sampled frame. Give an ActivityNet-Entities "
            "submission or a run's predictions file, or use another --protocol."
        )
    predictions = said.ours or _as_predictions(said, corpus)
    known = {clip.id: clip for clip in corpus.clips}
    if not predictions.keys() & known.keys():
        raise nothing_matches(said.path, next(iter(predictions)), list(known))
    clips = splits_in_use(corpus, predictions)
    _check_sentences(said, clips, predictions)
    if missing := [clip.id for clip in clips if clip.id not in predictions]:
        log.warning(
            "No prediction, so their words are misses (%d): %s.", len(missing), named(missing)
        )
    if extra := [name for name in predictions if name not in known]:
        log.warning(
            "No reference, so they lower the per-sentence scores, as officially (%d): %s.",
            *(len(extra), named(extra)),
        )
    clips += [Clip(name, name, "", (Caption(""),)) for name in extra]
    outcomes = grounding_outcomes(corpus, clips, predictions)
    if said.ours or isinstance(outcomes["F1_all"], Unavailable):
        return outcomes
    if said.eval_mode.lower() == "gt":
        return outcomes | dict.fromkeys(F1_METRICS, _NOT_GENERATED)
    if said.eval_mode.lower() == "gen":
        return outcomes | {"localization": Unavailable(NO_TRUE_SENTENCES)}
    log.warning(
        "%s gives no `eval_mode` (gen or GT). The F1 scores hold if its sentences were generated, "
        "and localization if they are the true ones.",
        said.path,
    )
    return outcomes


def _as_predictions(said: PredictionFile, corpus: Corpus) -> dict[str, Prediction]:
    boxes = (box for clip in corpus.clips for caption in clip.captions for box in caption.boxes)
    if any(box.frame is None for box in boxes):
        raise VidgraphError(
            f"{corpus.source} gives each box a time, and {said.path} does not say when its frames "
            "are. Score the run's own predictions file instead."
        )
    counts = (len(word.boxes) for words in said.grounded.values() for word in words)
    frames = corpus.box_frames or next(counts, 1)
    clip_of = dict(zip(segment_keys(corpus.clips), corpus.clips, strict=True))
    predictions = {}
    for (video, segment), words in said.grounded.items():
        if wrong := [len(word.boxes) for word in words if len(word.boxes) != frames]:
            raise VidgraphError(
                f'{said.path}, "{video}", segment {segment}: a word has {wrong[0]} boxes. '
                f"Give each word one box for each of the {frames} frames."
            )
        clip = clip_of.get((video, segment))
        true_sentences = None if said.eval_mode.lower() == "gen" else [words]
        name = clip.id if clip else f"{video}, segment {segment}"
        predictions[name] = Prediction("", [], list(range(frames)), words, true_sentences)
    return predictions


def _check_sentences(
    said: PredictionFile, clips: list[Clip], predictions: dict[str, Prediction]
) -> None:
    for clip in clips:
        sentences = predictions[clip.id].true_sentences if clip.id in predictions else None
        if sentences and len(sentences) != len(clip.captions):
            raise VidgraphError(
                f'{said.path} grounds {len(sentences)} true sentences of "{clip.id}", but the '
                f"references have {len(clip.captions)}. Use the references that it was made from."
            )
