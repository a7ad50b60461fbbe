"""The video-language architectures whose visual tokens can be stored. Imports no torch."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError


@dataclass(frozen=True)
class Architecture:
    title: str
    modality: str  # Its key in `mm_encoder_outputs`. With another, the model is blind in silence.
    decoder: str  # The language model, as a submodule.
    vision_depth: str  # The vision config's name for its number of layers.
    answer_lead: str  # What its chat template puts before an answer,
    answer_end: str  # and the token after it.
    frames_together: int = 1  # Its vision tower reads this many frames as one.


# By the `model_type` in a model's config.json.
ARCHITECTURES = {
    "smolvlm": Architecture(
        "SmolVLM2", "image", "model.text_model", "num_hidden_layers", " ", "<end_of_utterance>"
    ),
    "qwen2_5_vl": Architecture(
        "Qwen2.5-VL", "video", "model.language_model", "depth", "", "<|im_end|>", 2
    ),
    "qwen3_vl": Architecture(
        "Qwen3-VL", "video", "model.language_model", "depth", "", "<|im_end|>", 2
    ),
}


def can_fine_tune(config: dict[str, Any]) -> bool:
    """Return whether the model with this config.json can have its tokens stored, and learn."""
    return config.get("model_type") in ARCHITECTURES and not is_quantised(config)


def is_quantised(config: dict[str, Any]) -> bool:
    return any(
        part.get("quantization_config") for part in (config, config.get("text_config") or {})
    )


def fewest_frames(config: dict[str, Any]) -> int:
    """Return how many frames give two time steps, if the model fuses frames, and otherwise 1."""
    known = ARCHITECTURES.get(str(config.get("model_type")))
    stated = (config.get("vision_config") or {}).get("temporal_patch_size") or 1
    together = known.frames_together if known else stated
    return 2 * together if together > 1 else 1


def usual_frames(model: str) -> int:
    """Return the frames of a clip for a run: 2 for SmolVLM2, and 4 for the families that fuse them.

    A name on the hub is judged by itself, since a download must not change the answer.
    """
    kind = "smolvlm" if "smolvlm" in model.lower() else "qwen3_vl"
    with suppress(OSError, RuntimeError, ValueError, KeyError, TypeError):  # Fetching names those.
        kind = json.loads(Path(model, "config.json").expanduser().read_bytes())["model_type"]
    return max(2, fewest_frames({"model_type": kind}))


def architecture_of(config: dict[str, Any], model: str) -> Architecture:
    """Return the model's architecture, or refuse a model that a run can't use."""
    kind = str(config.get("model_type"))
    if can_fine_tune(config):
        return ARCHITECTURES[kind]
    families = ", ".join(one.title for one in ARCHITECTURES.values())
    raise VidgraphError(
        f"{model} is a {'quantised' if kind in ARCHITECTURES else f'`{kind}`'} model, which a run "
        f"can't store tokens of or fine-tune. Choose an unquantised one of {families}. To caption "
        "with this one, use `vidgraph caption --model`; for a row in the tables, serve it."
    )
