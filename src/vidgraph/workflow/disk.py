"""Estimates the disk that a run needs, before any network is fetched."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from vidgraph.corpus.types import Clip, Corpus
from vidgraph.features.extractors import EXTRACTORS, Cost, run_of
from vidgraph.graphs import GRAPHS
from vidgraph.models.settings import TEMPORAL
from vidgraph.project.load import Dataset
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.video.index import Span, VideoIndex
from vidgraph.workflow.sizes import inputs_per_clip, model_cost, stage_cost

_JPEG_BYTES_PER_PIXEL = 0.25  # MSVD clips at quality 92 take 0.13 to 0.35.
_USUAL_SECONDS = 15.0  # For a clip whose length nothing tells.
_USUAL_SHORT_SIDE = 360


def estimate_disk(
    corpus: Corpus, indexes: Mapping[str, VideoIndex] | None, dataset: Dataset, words: int
) -> dict[str, int]:
    """Return the bytes of each kind of result.

    If videos were probed, only their clips count. Without `indexes`, usual videos are assumed.
    """
    config = dataset.config
    window = run_of(config.motion)
    if "motion" not in dataset.stores:  # Only what is read is sampled.
        window = replace(window, frames=0)
    if not set(TEMPORAL) & set(dataset.stores):
        config = replace(config, sampling=replace(config.sampling, rows_per_second=None))
    graphs = len(GRAPHS.keys() & dataset.stores)
    edge_bytes = 2 * graphs * config.sampling.frames * config.regions.count * config.kept_neighbours

    @cache
    def costs(*video: tuple[int, int]) -> dict[str, Cost]:
        return {s: stage_cost(config, s, *video) for s in dataset.stores if s in EXTRACTORS}

    frames = features = 0.0
    for clip in corpus.clips:
        index = indexes.get(clip.video) if indexes else None
        if index or not indexes:
            span = clip_span(clip, index)
            steps = len(span.step_times(config.sampling))
            own = costs((index.width, index.height)) if index else costs()
            features += edge_bytes + sum(
                cost.stored_bytes * inputs_per_clip(config, stage, cost, steps)
                for stage, cost in own.items()
                if cost.training_clips or clip.split != "train"
            )
            if index:
                frames += _pixels(index, span, config.sampling, window) * _JPEG_BYTES_PER_PIXEL
            elif indexes is None and not config.release.kind:
                side = min(config.sampling.short_side, _USUAL_SHORT_SIDE)
                squares: float = max(config.sampling.frames, steps) * side**2
                squares += min(steps * window.frames, 30 * (span.end - span.start)) * window.size**2
                frames += squares * 4 / 3 * _JPEG_BYTES_PER_PIXEL
    recipes = (dataset.variants[name].recipe for name in dataset.trained)
    weights = sum(model_cost(config, recipe, 0, words).parameters for recipe in recipes)
    sizes = {"frames": frames, "features": features, "models": 4 * weights * config.seeds}
    return {name: round(size) for name, size in sizes.items() if size}


def clip_span(clip: Clip, index: VideoIndex | None = None) -> Span:
    """Return the clip's span. Without its video's index, the length may be a guess."""
    start = clip.start or 0.0
    end = clip.end or (index.duration if index else start + _USUAL_SECONDS)
    return Span(start, max(start, min(end, index.duration) if index else end))


def _pixels(index: VideoIndex, span: Span, sampling: SamplingSettings, window: MotionRun) -> float:
    """Count the pixels of the distinct pictures that are stored."""
    steps = span.step_times(sampling)
    stills = {*index.on_screen(span.middles(sampling.frames)), *index.on_screen(steps)}
    moving = set(index.on_screen(span.window_times(steps, window).ravel()))
    short, long = sorted((index.width, index.height))
    squares = len(stills) * min(short, sampling.short_side) ** 2 + len(moving) * window.size**2
    return squares * long / short
