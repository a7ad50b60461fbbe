"""The video-language architectures whose visual tokens can be stored. Imports no torch."""

from dataclasses import dataclass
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


def architecture_of(config: dict[str, Any], model: str) -> Architecture:
    kind = str(config.get("model_type"))
    if kind not in ARCHITECTURES:
        own_code = " It also needs code of its own, which is never run." * ("auto_map" in config)
        raise VidgraphError(
            f"{model} is a `{kind}` model, which vidgraph can't show a video to.{own_code} "
            f"Choose one of these families: {', '.join(a.title for a in ARCHITECTURES.values())}."
        )
    if "quantization_config" in config:
        raise VidgraphError(f"{model} is a quantised model. Choose the one that it was made from.")
    return ARCHITECTURES[kind]
