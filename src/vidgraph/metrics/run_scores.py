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
from vidgraph.metrics.protocols import CaptionProtocol, CorpusProtocol, DenseProtocol, Segment
from vidgraph.metrics.scores import (
    CONSTANT,
    DOES_NOT_GROUND,
    SHUFFLED,
    Difference,
    RunScores,
    Score,
)
from vidgraph.metrics.specs import METRICS
from vidgraph.models.predictions import example_clips, load_predictions
from vidgraph.settings.config import ScoreSettings

RunKey = tuple[str, int, str]  # Variant, seed and split.
# By metric. A grounding metric's statistics are too large to keep, so its draws are.
_Results = dict[str, Resampled | Unavailable]
_Captions = tuple[str, ...] | Unavailable  # In the order of a split's clips.


class _Split:
    def __init__(self, corpus: Corpus, name: str) -> None:
        self.clips = corpus.split(name)
        self.videos = [clip.video for clip in self.clips]
        references = [[caption.text for caption in clip.captions] for clip in self.clips]
        self.corpus_protocol = CorpusProtocol(references, self.videos)
        self.protocols: list[CaptionProtocol] = [self.corpus_protocol]
        if files := corpus.dense_references.get(name):
            # A video that a subset lacks, or that was left out, would otherwise score 0.
            present = set(self.videos)
            files = [{v: entry for v, entry in file.items() if v in present} for file in files]
            segments = [Segment(c.video, c.start or 0.0, c.end or 0.0) for c in self.clips]
            self.protocols.append(DenseProtocol(files, segments))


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
    splits = {name: _Split(corpus, name) for name in dict.fromkeys(key[2] for key in predictions)}
    split_of = {path: name for (_, _, name), path in predictions.items()}  # Variants share files.
    files = {path: _read(path, corpus, name, settings) for path, name in split_of.items()}
    captions: dict[RunKey, _Captions] = {key: files[path][0] for key, path in predictions.items()}
    grounding = {key: files[path][1] for key, path in predictions.items()}

    variants = [variant for variant, _, _ in predictions]
    source = shuffled if shuffled and shuffled in variants else variants[0]
    constant = constant_caption(corpus.split("train"))
    captions |= {(CONSTANT, 0, name): (constant,) * len(s.clips) for name, s in splits.items()}
    for (variant, seed, name), path in predictions.items():
        if variant == source:
            captions[SHUFFLED, seed, name] = _shuffled(files[path][0], splits[name].videos, seed)

    entries = {
        (key, protocol.name): Entry(protocol, texts)
        for key, texts in captions.items()
        for protocol in splits[key[2]].protocols
        if not isinstance(texts, Unavailable)
    }
    scored = CaptionScores(list(entries.values()), settings)

    results: dict[tuple[RunKey, str], _Results] = {}
    for key, texts in captions.items():
        for protocol in splits[key[2]].protocols:
            results[key, protocol.name] = (
                dict.fromkeys(METRICS, texts)
                if isinstance(texts, Unavailable)
                else _resampled(scored.outcomes(entries[key, protocol.name]), settings)
            )
        ungrounded = _resampled(no_grounding(DOES_NOT_GROUND), settings)
        results[key, "grounding"] = grounding.get(key, ungrounded)

    scores = [
        Score(*key, protocol, metric, None, result.reason)
        if isinstance(result, Unavailable)
        else Score(*key, protocol, metric, result.percent)
        for (key, protocol), by_metric in results.items()
        for metric, result in by_metric.items()
    ]
    examples = _example_cider(splits, entries, scored)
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


def _shuffled(captions: tuple[str, ...], videos: list[str], seed: int) -> _Captions:
    if len(set(videos)) < 2:
        return Unavailable("the split has one video, so there is no other to shuffle with")
    return tuple(captions[clip] for clip in shuffled_order(videos, seed))


def _resampled(outcomes: Outcomes, settings: ScoreSettings) -> _Results:
    return {
        metric: resample(outcome, settings.resamples) if isinstance(outcome, Measure) else outcome
        for metric, outcome in outcomes.items()
    }


def _differences(
    results: dict[tuple[RunKey, str], _Results], against: Mapping[str, str]
) -> list[Difference]:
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


def _example_cider(
    splits: dict[str, _Split], entries: dict[tuple[RunKey, str], Entry], scored: CaptionScores
) -> dict[str, dict[str, dict[str, float]]]:
    shown = {name: {c.id for c in example_clips(split.clips)} for name, split in splits.items()}
    examples: dict[str, dict[str, dict[str, float]]] = {name: {} for name in splits}
    for ((variant, seed, name), _), entry in entries.items():
        split = splits[name]
        if seed == 0 and entry.protocol is split.corpus_protocol:
            values = split.corpus_protocol.clip_cider(scored.pairs(entry))
            examples[name][variant] = {
                clip.id: 100 * value
                for clip, value in zip(split.clips, values, strict=True)
                if clip.id in shown[name]
            }
    return examples
