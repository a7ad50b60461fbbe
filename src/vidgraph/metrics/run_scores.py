"""Every score of one data set: all variants, seeds and splits, the controls and the intervals."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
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


@dataclass(frozen=True)
class _System:
    captions: tuple[str, ...] | Unavailable
    grounding: _Results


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
    systems = _trained_systems(corpus, splits, predictions, settings.resamples)
    variants = [variant for variant, _, _ in predictions]
    source = shuffled if shuffled and shuffled in variants else variants[0]
    constant = constant_caption(corpus.split("train"))
    systems |= _controls(splits, systems, constant, source)

    entries = {
        (key, protocol.name): Entry(protocol, system.captions)
        for key, system in systems.items()
        for protocol in splits[key[2]].protocols
        if not isinstance(system.captions, Unavailable)
    }
    scored = CaptionScores(list(entries.values()), settings)

    results: dict[tuple[RunKey, str], _Results] = {}
    for key, system in systems.items():
        for protocol in splits[key[2]].protocols:
            outcomes: Outcomes = (
                dict.fromkeys(METRICS, system.captions)
                if isinstance(system.captions, Unavailable)
                else scored.outcomes(entries[key, protocol.name])
            )
            results[key, protocol.name] = _resampled(outcomes, settings.resamples)
        results[key, "grounding"] = system.grounding

    scores = [
        Score(*key, protocol, metric, None, result.reason)
        if isinstance(result, Unavailable)
        else Score(*key, protocol, metric, result.percent)
        for (key, protocol), by_metric in results.items()
        for metric, result in by_metric.items()
    ]
    examples = _example_cider(splits, entries, scored)
    return RunScores(scores, _differences(results, against), examples, constant, source)


def _trained_systems(
    corpus: Corpus, splits: dict[str, _Split], paths: Mapping[RunKey, Path], resamples: int
) -> dict[RunKey, _System]:
    read: dict[Path, _System] = {}
    for (_, _, split), path in paths.items():
        if path in read:
            continue
        clips, predicted = splits[split].clips, load_predictions(path)
        if differing := sorted({clip.id for clip in clips} ^ predicted.keys()):
            raise VidgraphError(
                f"{path} is not of the clips of {split}: {len(differing)} differ, such as "
                f'"{differing[0]}". Delete it and run again to remake it.'
            )
        captions = tuple(predicted[clip.id].caption for clip in clips)
        read[path] = _System(
            captions, _resampled(grounding_outcomes(corpus, clips, predicted), resamples)
        )
    return {key: read[path] for key, path in paths.items()}


def _controls(
    splits: dict[str, _Split], trained: dict[RunKey, _System], constant: str, source: str
) -> dict[RunKey, _System]:
    ungrounded = _resampled(no_grounding(DOES_NOT_GROUND), resamples=0)
    controls = {
        (CONSTANT, 0, name): _System((constant,) * len(split.clips), ungrounded)
        for name, split in splits.items()
    }
    for (variant, seed, name), system in trained.items():
        if variant == source and not isinstance(system.captions, Unavailable):
            videos = splits[name].videos
            controls[SHUFFLED, seed, name] = _System(
                tuple(system.captions[clip] for clip in shuffled_order(videos, seed))
                if len(set(videos)) > 1
                else Unavailable(
                    "the split has one video, so its captions cannot be shuffled among videos"
                ),
                ungrounded,
            )
    return controls


def _resampled(outcomes: Outcomes, resamples: int) -> _Results:
    return {m: resample(o, resamples) if isinstance(o, Measure) else o for m, o in outcomes.items()}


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
