"""The backend for SmolVLM2, which on a CPU starts sooner and runs faster without transformers."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

from vidgraph.captioning.backends.tokens import TokenBackend
from vidgraph.corpus.types import Clip
from vidgraph.features.fetch import locate_network
from vidgraph.models.data import Data
from vidgraph.models.vlm import STORE, ZeroShotRecipe
from vidgraph.predictions import Prediction

if TYPE_CHECKING:
    from vidgraph.cache.store import Arrays
    from vidgraph.models.smolvlm.captioner import SmolVLM
    from vidgraph.models.vlm.prompts import Text

log = logging.getLogger(__name__)


class SmolVLMBackend(TokenBackend):
    """It shares its cache keys with its base class, so a job can resume on another device."""

    @cached_property
    def native(self) -> "SmolVLM | None":
        """The model in plain torch, or None where transformers has to run it."""
        if self.device.type != "cpu":
            return None
        from vidgraph.models.smolvlm.captioner import SmolVLM
        from vidgraph.weights.int8 import has_int8
        from vidgraph.weights.mapped import Unsupported

        int8 = self.options.mixed_precision and has_int8()
        folder = locate_network(self.record)
        try:
            return SmolVLM(folder, self.record.digest, int8)
        except Unsupported as reason:
            log.info("%s runs in transformers, which is slower: %s.", self.name, reason)
            return None

    def load(self, extractors: bool = True) -> None:
        if self.native is None:
            super().load(extractors)

    def text(self) -> "Text":
        return super().text() if self.native is None else self.native.text

    def extract(self, frames: "Arrays") -> dict[str, "Arrays"]:
        if self.native is None:
            return super().extract(frames)
        from vidgraph.video.sampled import SampledClip

        return {STORE: self.native.extract(SampledClip(frames))}

    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        if self.native is None:
            return super().describe(clips, data, explain)
        tokens = [data.stores[STORE][clip.id] for clip in clips]
        prompt = self.card.recipe_as(ZeroShotRecipe).model.prompt
        return [Prediction(caption, [], []) for caption in self.native.caption(tokens, prompt)]
