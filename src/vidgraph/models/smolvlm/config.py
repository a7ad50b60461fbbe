"""The settings of the SmolVLM2 checkpoints that run here. Defaults are transformers'."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from vidgraph.errors import VidgraphError
from vidgraph.weights.hub import read_config
from vidgraph.weights.mapped import Unsupported


class VisionConfig(BaseModel):
    hidden_size: int = 1152
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 16
    image_size: int = 224
    patch_size: int = 32
    layer_norm_eps: float = 1e-6
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"


class TextConfig(BaseModel):
    model_type: Literal["llama"] = "llama"
    vocab_size: int = 32000
    hidden_size: int = 4096
    intermediate_size: int = 11008
    num_hidden_layers: int = 32
    num_attention_heads: int = 32
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    rms_norm_eps: float = 1e-6
    rope_theta: float = Field(
        validation_alias=AliasChoices(AliasPath("rope_parameters", "rope_theta"), "rope_theta")
    )
    rope_type: Literal["default"] = Field(
        "default", validation_alias=AliasPath("rope_parameters", "rope_type")
    )
    rope_scaling: None = None
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False


class VideoConfig(BaseModel):
    """How the model's video processor prepares a frame."""

    longest_edge: int = Field(validation_alias=AliasPath("size", "longest_edge"), le=4096)
    side: int = Field(validation_alias=AliasPath("max_image_size", "longest_edge"))
    image_mean: tuple[float, float, float]
    image_std: tuple[float, float, float]
    rescale_factor: float = 1 / 255
    resample: Literal[1] = 1  # Lanczos
    do_resize: Literal[True] = True
    do_rescale: Literal[True] = True
    do_normalize: Literal[True] = True


class Config(BaseModel):
    vision_config: VisionConfig
    text_config: TextConfig
    video: VideoConfig
    image_token_id: int
    image_seq_len: int  # A frame's tokens.
    scale_factor: int = 2  # A token is made from a square of patches with this side.
    tie_word_embeddings: Literal[False] = False
    quantization_config: None = None


def load_config(folder: Path) -> Config:
    """Read a checkpoint's settings. Raise Unsupported for any that isn't implemented here."""
    try:
        return Config.model_validate(read_config(folder) | _processor_settings(folder))
    except ValidationError as error:
        setting = ".".join(map(str, error.errors()[0]["loc"]))
        raise Unsupported(f"its `{setting}` is not that of the published models") from error
    except VidgraphError as error:
        raise Unsupported("its processor's settings can't be read") from error


def _processor_settings(folder: Path) -> dict[str, Any]:
    """Look for the video processor's settings where transformers does, in the same order."""
    processor = read_config(folder, "processor_config.json")
    if (video := processor.get("video_processor")) is None:
        own = folder / "video_preprocessor_config.json"
        video = read_config(folder, own.name if own.exists() else "preprocessor_config.json")
    return {"video": video, "image_seq_len": processor.get("image_seq_len")}
