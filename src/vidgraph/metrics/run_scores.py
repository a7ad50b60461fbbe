"""Every score of one data set: all variants, seeds and splits, the controls and the intervals."""

from collections.abc import Mapping
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.captions import CaptionScores, Entry
from vidgraph.metrics.controls import constant_caption, shuffled_order
from vidgraph.metrics.grounding import grounding_outcomes, no_grounding
from vidgraph.metrics.intervals import resample
from vidgraph.metrics.match import Embeddings
from vidgraph.metrics.measure import Measure, Outcome, Unavailable
from vidgraph.metrics.protocols import CorpusProtocol, DenseProtocol, Segment, narrowed
from vidgraph.metrics.ranking import Comparisons, Results, RunKey, RunResults
from vidgraph.metrics.scores import CONSTANT, MATCH, SHUFFLED, RunScores, Score
from vidgraph.metrics.specs import METRICS
from vidgraph.predictions import load_predictions
from vidgraph.settings.config import ScoreSettings

_ONE_VIDEO = Unavailable("the split has one video, so there is no other to shuffle with")
_NO_TRAIN = Unavailable(f"there is no training split to choose the {CONSTANT} from")


def score_run(
    corpus: Corpus,
    predictions: Mapping[RunKey, Path],
    against: Mapping[str, str],
    settings: ScoreSettings,
    shuffled: str | None = None,
    saved: Path | None = None,
    embeddings: Embeddings | None = None,
    trainings: Mapping[str, str] | None = None,
) -> RunScores:
    """`against` names the variant from which each variant's difference is taken.

    The control shuffles the captions of the variant `shuffled` if it was run, else of the first.
    With `embeddings` of all clips and captions, `match` is scored too. Variants with the same
    value in `trainings` share their weights, and are compared seed by seed.
    """
    predictions = {key: path for key, path in predictions.items() if corpus.split(key[2])}
    splits = {name: corpus.split(name) for name in dict.fromkeys(key[2] for key in predictions)}
    split_of = {path: name for (_, _, name), path in predictions.items()}  # Variants share files.
    files = {path: _read(path, corpus, name, settings) for path, name in split_of.items()}
    predictions = {key: path for key, path in predictions.items() if files[path][0]}
    splits = {name: clips for name, clips in splits.items() if name in {k[2] for k in predictions}}
    captions = {key: files[path][0] for key, path in predictions.items()}
    grounding = {key: files[path][1] for key, path in predictions.items()}

    variants = [variant for variant, _, _ in predictions]
    source = shuffled if shuffled and shuffled in variants else variants[0]
    constant = constant_caption(training) if (training := corpus.split("train")) else ""
    for name, clips in splits.items():
        captions[CONSTANT, 0, name] = (constant,) * len(clips) if training else ()
    for variant, seed, name in predictions:
        if variant == source:
            order = shuffled_order([clip.video for clip in splits[name]], seed)
            captions[SHUFFLED, seed, name] = tuple(captions[source, seed, name][at] for at in order)

    protocols = {name: _protocols(corpus, name) for name in splits}
    entries = {key: [Entry(p, texts) for p in protocols[key[2]]] for key, texts in captions.items()}
    captioned = [entry for own in entries.values() for entry in own if entry.captions]
    scored = CaptionScores(captioned, settings, saved)
    results: RunResults = {}
    for key, own in entries.items():
        for entry in own:
            reason = _NO_TRAIN if key[0] == CONSTANT else _ONE_VIDEO
            outcomes = scored.outcomes(entry) if entry.captions else dict.fromkeys(METRICS, reason)
            if embeddings and isinstance(entry.protocol, CorpusProtocol):
                clips, said = splits[key[2]], entry.captions
                outcomes = outcomes | {MATCH: embeddings.match(clips, said) if said else reason}
            results[key, entry.protocol.name] = _resampled(outcomes, settings)
        results[key, "grounding"] = grounding.get(key) or _resampled(no_grounding(), settings)

    examples: dict[str, dict[str, dict[str, float]]] = {name: {} for name in splits}
    for (variant, seed, name), (entry, *_) in entries.items():
        if seed == 0 and entry.captions and isinstance(entry.protocol, CorpusProtocol):
            ciders = zip(splits[name], entry.protocol.clip_cider(scored.pairs(entry)), strict=True)
            examples[name][variant] = {clip.id: round(100 * cider, 4) for clip, cider in ciders}

    scores = [
        Score(*key, protocol, metric, None, result.reason)
        if isinstance(result, Unavailable)
        else Score(*key, protocol, metric, result.percent)
        for (key, protocol), by_metric in results.items()
        for metric, result in by_metric.items()
    ]
    compared = Comparisons(results, trainings)
    differences, ranking = compared.differences(against), compared.ranking(corpus, captions)
    return RunScores(scores, differences, examples, constant, source, ranking)


def _read(
    path: Path, corpus: Corpus, split: str, settings: ScoreSettings
) -> tuple[tuple[str, ...], Results]:
    """A file's captions and its grounding scores. Another system's may leave out a split."""
    clips, predicted = corpus.split(split), load_predictions(path)
    if not predicted:
        return (), {}
    if differing := sorted({clip.id for clip in clips} ^ predicted.keys()):
        raise VidgraphError(
            f"{path} is not of the clips of {split}: {len(differing)} differ, such as "
            f'"{differing[0]}". Delete it and run again to remake it.'
        )
    captions = tuple(predicted[clip.id].caption for clip in clips)
    return captions, _resampled(grounding_outcomes(corpus, clips, predicted), settings)


def _protocols(corpus: Corpus, split: str) -> list[CorpusProtocol | DenseProtocol]:
    clips = corpus.split(split)
    if not (files := corpus.dense_references.get(split)):
        return [CorpusProtocol(clips)]
    segments = [Segment(clip.video, clip.start or 0.0, clip.end or 0.0) for clip in clips]
    return [CorpusProtocol(clips), DenseProtocol(narrowed(files, clips), segments)]


def _resampled(outcomes: Mapping[str, Outcome], settings: ScoreSettings) -> Results:
    return {
        metric: resample(outcome, settings.resamples) if isinstance(outcome, Measure) else outcome
        for metric, outcome in outcomes.items()
    }
