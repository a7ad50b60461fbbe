"""The pretrained model with LoRA adapters. Its folder is a peft adapter, and holds no more."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from peft import (
    LoraConfig,
    get_peft_model_state_dict,
    inject_adapter_in_model,
    set_peft_model_state_dict,
)
from torch import Tensor

from vidgraph.errors import VidgraphError
from vidgraph.features.fetch import locate_network
from vidgraph.io.files import atomic
from vidgraph.models.card import ADAPTER_FILE, ModelCard, network_record
from vidgraph.models.data import Data
from vidgraph.models.vlm import STORE, LoraRecipe
from vidgraph.models.vlm.model import Pretrained
from vidgraph.models.vlm.sentences import SENTENCE_TOKENS, sentence_count
from vidgraph.weights.files import load_weights, save_weights
from vidgraph.weights.network_folder import NetworkRecord

_PEFT_PREFIX = "base_model.model."  # Of the names in a saved adapter.
_LAYERS = {"attention": "q|k|v|o", "all": "q|k|v|o|gate|up|down"}


class Finetuned(Pretrained):
    portable_checkpoints = True

    def __init__(self, card: ModelCard, base: NetworkRecord) -> None:
        super().__init__(card, locate_network(base))
        settings, on_hub = card.recipe_as(LoraRecipe).model, not base.folder.is_absolute()
        # An adapter is asked as it was trained.
        self.closes_thought = bool(card.details.get("closes_thought"))
        # A bare `q_proj` would match the vision tower too.
        layers = (
            rf"{re.escape(self.architecture.decoder)}\..*\.({_LAYERS[settings.lora_layers]})_proj"
        )
        self.adapter = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,  # type: ignore[arg-type]
            target_modules=layers,
        )
        inject_adapter_in_model(self.adapter, self.network)
        self.adapter.base_model_name_or_path = str(base.folder)
        self.adapter.revision = base.digest if on_hub else None
        for weight in self.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()

    @classmethod
    def start_model(cls, card: ModelCard, data: Data) -> Self:
        base = data.networks[STORE]
        model = cls(card, base)
        typed = [c.text for clip in data.corpus.split("train") for c in clip.captions]
        # A caption may be as long as the longest that it learns from.
        model.sentences = max(map(sentence_count, typed))
        model.longest = max(SENTENCE_TOKENS, 2 * len(model.text.answer(max(typed, key=len))))
        details: dict[str, Any] = {"limits": [model.sentences, model.longest], "base": base.digest}
        template = data.stores[STORE].read(data.corpus.split("train")[0].id, "prompt").tolist()
        if model.text.without_thinking(template) != template:
            details["closes_thought"] = model.closes_thought = True
        model.model_card = replace(card, details=details)
        if origin := card.recipe.train.start_from:
            model._take_over(Path(origin).expanduser())
        return model

    def _take_over(self, origin: Path) -> None:
        earlier, own = ModelCard.load(origin), self.model_card
        shapes = {
            replace(card.recipe_as(LoraRecipe).model, prompt="")
            for card in (earlier, own)
            if "base" in card.details
        }
        if earlier.details.get("base") != own.details["base"] or len(shapes) > 1:
            raise VidgraphError(
                f"{origin} is no adapter of this pretrained model with these `lora_` settings. "
                "Give this variant the same `tokens.model` and `model`, or another start."
            )
        self.restore_weights(load_weights(origin, ADAPTER_FILE))

    @classmethod
    def load_model(cls, card: ModelCard, folder: Path) -> Self:
        model = cls(card, network_record(folder, STORE))
        model.restore_weights(load_weights(folder, ADAPTER_FILE))
        return model

    def save_model(self, folder: Path) -> None:
        with atomic(folder / ADAPTER_FILE) as draft:
            save_weights(self.checkpoint_weights(), folder, draft.name, {"format": "pt"})
        replace(self.adapter, inference_mode=True).save_pretrained(str(folder))

    def checkpoint_weights(self) -> dict[str, Tensor]:
        weights = get_peft_model_state_dict(self.network, save_embedding_layers=False)
        return {_PEFT_PREFIX + name: weight for name, weight in weights.items()}

    def restore_weights(self, weights: Mapping[str, Tensor]) -> None:
        if weights.keys() != self.checkpoint_weights().keys():  # peft would pass over them.
            raise KeyError("the adapter has other layers")
        own = {name.removeprefix(_PEFT_PREFIX): weight for name, weight in weights.items()}
        set_peft_model_state_dict(self.network, own)
