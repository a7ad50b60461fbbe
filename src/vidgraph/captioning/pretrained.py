"""A pretrained video-language model, as a model folder that no run had to make."""

import logging
from pathlib import Path

import torch

from vidgraph.features.fetch import fetch_network
from vidgraph.models.card import ExtractionRecipe, assemble
from vidgraph.models.families import build_recipe
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.extractors import TokenSettings

log = logging.getLogger(__name__)
FRAMES = {"cpu": 2, "cuda": 8}
SHORT_SIDE = 512  # SmolVLM2's own size. For Qwen it bounds the number of tokens.
NO_MOTION = MotionRun(frames=1, stride=1, size=16)


def write_pretrained(name: str, frames: int | None, device: torch.device, folder: Path) -> None:
    """Downloads the model, if it is not here yet."""
    frames = frames or FRAMES[device.type]
    record = fetch_network("tokens", TokenSettings(model=name, frames=frames))
    log.info("Using %s at revision %s, on %d frames a clip", record.folder, record.digest, frames)
    extraction = ExtractionRecipe(SamplingSettings(frames, short_side=SHORT_SIDE), NO_MOTION, 0)
    recipe = build_recipe({"family": "vlm-zero-shot", "decode": {"beam_size": 1}})
    assemble(None, recipe, extraction, {"tokens": record}, None, folder)
