"""The size of a video-language model, for the forecast. It needs no download and no torch."""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class VlmSize(NamedTuple):
    width: int  # Numbers that are stored of a visual token.
    language: float  # Parameters that a token passes through,
    vision: float  # and those that each patch does.
    patches: int  # In a token.
    frame_tokens: int = 0  # For a frame of any size. Or else,
    token_pixels: int = 0  # the pixels in a token, over all its frames.

    def tokens(self, pixels: float) -> float:
        """Return the number of visual tokens for a frame of so many pixels."""
        return self.frame_tokens or pixels / self.token_pixels


def _qwen2_5(width: int, language: float) -> VlmSize:
    return VlmSize(width, language, 0.63e9, 4, token_pixels=2 * 28**2)


def _qwen3(width: int, language: float, vision: float) -> VlmSize:
    return VlmSize(
        4 * width, language, vision, 4, token_pixels=2 * 32**2
    )  # With DeepStack's three.


DEFAULT_SIZE = VlmSize(960, 0.36e9, 85e6, 16, frame_tokens=64)
# By a part of the name, for a model that has not been downloaded yet.
PUBLISHED = {
    "smolvlm2-256m": VlmSize(576, 0.135e9, 85e6, 16, frame_tokens=64),
    "smolvlm2-500m": DEFAULT_SIZE,
    "smolvlm2-2.2b": VlmSize(2048, 1.7e9, 0.41e9, 9, frame_tokens=81),
    "qwen2.5-vl-3b": _qwen2_5(2048, 3.1e9),
    "qwen2.5-vl-7b": _qwen2_5(3584, 7.1e9),
    "qwen2.5-vl-32b": _qwen2_5(5120, 32e9),
    "qwen3-vl-2b": _qwen3(2048, 1.7e9, 0.3e9),
    "qwen3-vl-4b": _qwen3(2560, 4.0e9, 0.3e9),
    "qwen3-vl-8b": _qwen3(4096, 7.6e9, 0.41e9),
    "qwen3-vl-32b": _qwen3(5120, 32e9, 0.41e9),
}


@cache
def size_of(model: str) -> VlmSize | None:
    """Return a model's size, from its config.json if that is on this machine, or by its name."""
    for file in _config_files(model):
        with suppress(OSError, ValueError, KeyError, TypeError):  # Fetching it names the fault.
            return _from_config(json.loads(file.read_bytes()))
    return next((size for part, size in PUBLISHED.items() if part in model.lower()), None)


def _config_files(model: str) -> list[Path]:
    """The light package has no huggingface_hub, so this follows its documented cache layout."""
    if (folder := Path(model).expanduser()).is_dir():
        return [folder / "config.json"]
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    hub = Path(os.getenv("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
    repository = hub / f"models--{model.partition('@')[0].replace('/', '--')}"
    return sorted(repository.glob("snapshots/*/config.json"))


def _from_config(config: dict[str, Any]) -> VlmSize:
    text, vision = config.get("text_config", config), config["vision_config"]
    width = text["hidden_size"]
    layer = 3 * width * (text["intermediate_size"] + width)
    language = text["num_hidden_layers"] * layer + text["vocab_size"] * width
    # A published config may leave out what is at its class's default.
    depth = vision.get("depth") or vision.get("num_hidden_layers", 12)
    tower = 12 * depth * vision.get("hidden_size", 1152) ** 2
    if config["model_type"] == "smolvlm":
        patches = config.get("scale_factor", 2) ** 2
        tokens = (vision["image_size"] // vision["patch_size"]) ** 2 // patches
        return VlmSize(width, language, tower, patches, frame_tokens=tokens)
    width *= 1 + len(vision.get("deepstack_visual_indexes", ()))
    patches = vision.get("spatial_merge_size", 2) ** 2
    pixels = vision.get("temporal_patch_size", 2) * patches * vision.get("patch_size", 14) ** 2
    return VlmSize(width, language, tower, patches, token_pixels=pixels)
