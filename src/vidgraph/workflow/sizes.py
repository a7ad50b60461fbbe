"""Asks the components' specs what a clip costs under a config."""

import math

from vidgraph.features.extractors import EXTRACTORS, Cost, extractor_of
from vidgraph.features.vlm.sizes import DEFAULT_SIZE, size_of
from vidgraph.models.costs import ModelCost, Workload
from vidgraph.models.families import family_of, stages_read
from vidgraph.models.settings import TEMPORAL, BaseRecipe
from vidgraph.settings.config import DatasetConfig

_USUAL_VIDEO = (1280, 720)


def frame_size(config: DatasetConfig, video: tuple[int, int] = _USUAL_VIDEO) -> tuple[int, int]:
    """Return the width and height of the frames that are sampled from a video of this size."""
    scale = min(config.sampling.short_side / min(video), 1)
    return round(scale * video[0]), round(scale * video[1])


def stage_cost(config: DatasetConfig, stage: str, video: tuple[int, int] = _USUAL_VIDEO) -> Cost:
    """Return what one frame or time step costs, in a video of this width and height."""
    settings = getattr(config, stage)
    cost = extractor_of(stage, settings).cost(settings)
    scale = math.prod(frame_size(config, video)) if cost.by_pixel else 1
    return cost._replace(gflop=scale * cost.gflop, stored_bytes=scale * cost.stored_bytes)


def inputs_per_clip(config: DatasetConfig, stage: str, cost: Cost, steps: float) -> float:
    """Return how many frames or time steps a stage reads of a clip with `steps` time steps."""
    return steps if stage in TEMPORAL else min(config.sampling.frames, cost.max_frames)


def model_cost(config: DatasetConfig, recipe: BaseRecipe, steps: float, words: int) -> ModelCost:
    stages = EXTRACTORS.keys() & stages_read(recipe)
    frames = {s: inputs_per_clip(config, s, stage_cost(config, s), steps) for s in stages}
    regions = frames.get("regions", 0) * config.regions.count
    pixels, vlm = math.prod(frame_size(config)), size_of(config.tokens.model) or DEFAULT_SIZE
    return family_of(recipe).cost(recipe, Workload(frames, steps, regions, words, pixels, vlm))


def vlm_assumption(config: DatasetConfig) -> str:
    """Return a sentence on what the figures for the pretrained model had to assume, if anything."""
    name = config.tokens.model
    if (size := size_of(name)) is None:
        return (
            f"The size of {name} is unknown until it is fetched, so the estimate assumes SmolVLM2 "
            "500M."
        )
    width, height = frame_size(config)
    return "" if size.frame_tokens else f"{name} is estimated for frames of {width} x {height}."
