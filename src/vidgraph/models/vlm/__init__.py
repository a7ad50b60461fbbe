"""A pretrained video-language model, as it is or with LoRA adapters."""

from dataclasses import dataclass
from typing import Literal

from vidgraph.models.costs import ModelCost, Workload
from vidgraph.models.settings import BaseRecipe, FamilySpec
from vidgraph.settings.fields import setting

STORE = "tokens"  # The stage whose visual tokens these families read.
DEFAULT_PROMPT = "What is happening in this video? Answer in one short sentence."
_TEXT_TOKENS = 31  # Of the prompt, for each frame.


@dataclass(frozen=True)
class PromptSettings:
    prompt: str = setting(DEFAULT_PROMPT, "The instruction that follows the video.")


@dataclass(frozen=True)
class LoraSettings(PromptSettings):
    lora_rank: int = setting(8, "Rank of the adapters.", 1)
    lora_alpha: float = setting(16.0, "The adapters are scaled by this / `lora_rank`.", 0)
    lora_layers: Literal["attention", "all"] = setting(
        "attention", "Which of the language model's linear layers get an adapter."
    )


@dataclass(frozen=True)
class ZeroShotRecipe(BaseRecipe):
    model: PromptSettings = setting(PromptSettings, "The network.")


@dataclass(frozen=True)
class LoraRecipe(ZeroShotRecipe):
    model: LoraSettings = setting(LoraSettings, "The network.")


def _stores(recipe: BaseRecipe) -> tuple[str, ...]:
    return (STORE,)


def _cost(recipe: BaseRecipe, load: Workload) -> ModelCost:
    """Estimate the language model. Its frozen weights get no gradient."""
    token_gflop = 2 * load.vlm.language / 1e9
    tokens = (load.vlm.tokens(load.frame_pixels) + _TEXT_TOKENS) * load.frames[STORE]
    passes = 3 if load.vlm.language > 1e9 else 2  # Gradient checkpointing adds one.
    return ModelCost(tokens * token_gflop, token_gflop, 0, passes, decoding=70 * token_gflop)


ZERO_SHOT = FamilySpec(
    ZeroShotRecipe,
    "vidgraph.models.vlm.model:Pretrained",
    _stores,
    trains=False,
    pretrained=True,
    large=True,
    uses=lambda recipe: {"train": False},
    cost=_cost,
)
LORA = FamilySpec(
    LoraRecipe,
    "vidgraph.models.vlm.lora:Finetuned",
    _stores,
    pretrained=True,
    large=True,
    cost=_cost,
)
