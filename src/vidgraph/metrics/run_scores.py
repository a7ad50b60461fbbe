"""Every score of one data set: all variants, seeds and splits, the controls and the intervals."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.metrics.captions import CaptionScores, Entry
from vidgraph.metrics.controls import constant_caption, shuffled_order
from vidgraph.metrics.grounding import grounding_outcomes, no_grounding
from vidgraph.metrics.measure import Measure, Outcomes, Resampled, Unavailable, difference, resample
from vidgraph.metrics.protocols import CorpusProtocol, DenseProtocol, Segment, narrowed
from vidgraph.metrics.scores import CONSTANT, SHUFFLED, Difference, RunScores, Score
from vidgraph.metrics.specs import METRICS
from vidgraph.models.predictions import example_clips, load_predictions
from vidgraph.settings.config import ScoreSettings

RunKey = tuple[str, int, str]  # Variant, seed and split.
# By metric. A grounding metric's statistics are too large to keep, so its draws are.
_Results = dict[str, Resampled | Unavailable]
_RunResults = dict[tuple[RunKey, str], _Results]  # By run and protocol.
_ONE_VIDEO = Unavailable("the split has one video, so there is no other to shuffle with")
_NO_TRAIN = Unavailable(f"there is no training split to choose the {CONSTANT} from")


def score_run(
    corpus: Corpus,
    predictions: Mapping[RunKey, Path],
    against: Mapping[str, str],
    settings: ScoreSettings,
    shuffled: str | None = None,
) -> RunScores:
    """`against` names the variant from which each variant's difference is taken.

    The control shuffles the captions of the variant `shuffled` if it was run, else of the first.
    """
    predictions = {key: path for key, path in predictions.items() if corpus.split(key[2])}
    splits = {name: corpus.split(name) for name in dict.fromkeys(key[2] for key in predictions)}
    split_of = {path: name for (_, _, name), path in predictions.items()}  # Variants share files.
    files = {path: _read(path, corpus, name, settings) for path, name in split_of.items()}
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
    scored = CaptionScores([e for own in entries.values() for e in own if e.captions], settings)
    results: _RunResults = {}
    for key, own in entries.items():
        for entry in own:
            lacking: Outcomes = dict.fromkeys(
                METRICS, _NO_TRAIN if key[0] == CONSTANT else _ONE_VIDEO
            )
            outcomes = scored.outcomes(entry) if entry.captions else lacking
            results[key, entry.protocol.name] = _resampled(outcomes, settings)
        results[key, "grounding"] = grounding.get(key) or _resampled(no_grounding(), settings)

    examples: dict[str, dict[str, dict[str, float]]] = {name: {} for name in splits}
    shown = {name: {clip.id for clip in example_clips(clips)} for name, clips in splits.items()}
    for (variant, seed, name), (entry, *_) in entries.items():
        if seed == 0 and entry.captions and isinstance(entry.protocol, CorpusProtocol):
            ciders = zip(splits[name], entry.protocol.clip_cider(scored.pairs(entry)), strict=True)
            examples[name][variant] = {c.id: 100 * v for c, v in ciders if c.id in shown[name]}

    scores = [
        Score(*key, protocol, metric, None, result.reason)
        if isinstance(result, Unavailable)
        else Score(*key, protocol, metric, result.percent)
        for (key, protocol), by_metric in results.items()
        for metric, result in by_metric.items()
    ]
    return RunScores(scores, _differences(results, against), examples, constant, source)


def _read(
    path: Path, corpus: Corpus, split: str, settings: ScoreSettings
) -> tuple[tuple[str, ...], _Results]:
    """A file's captions and its grounding scores."""
    clips, predicted = corpus.split(split), load_predictions(path)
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


def _resampled(outcomes: Outcomes, settings: ScoreSettings) -> _Results:
    return {
        metric: resample(outcome, settings.resamples) if isinstance(outcome, Measure) else outcome
        for metric, outcome in outcomes.items()
    }


def _differences(results: _RunResults, against: Mapping[str, str]) -> list[Difference]:
    seeds: dict[tuple[str, str, str, str], list[Resampled]] = defaultdict(list)
    for ((variant, _, split), protocol), by_metric in results.items():
        for metric, result in by_metric.items():
            if isinstance(result, Resampled) and len(result.draws):
                seeds[variant, split, protocol, metric].append(result)
    differences = []
    for (variant, split, protocol, metric), ours in seeds.items():
        full = against.get(variant, variant)
        if full != variant and (theirs := seeds.get((full, split, protocol, metric))):
            interval = difference(ours, theirs)
            differences.append(Difference(variant, full, split, protocol, metric, *interval))
    return differences
