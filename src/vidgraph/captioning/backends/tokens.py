"""The backend for the families that can be fine-tuned, which it runs as a run does, from tokens."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vidgraph.captioning.backends.base import BackendOptions
from vidgraph.captioning.backends.local import LocalBackend
from vidgraph.features.extractors import extractor_of
from vidgraph.features.fetch import fetch_network, locate_network, resolve_revision
from vidgraph.models.card import ModelCard
from vidgraph.models.families import build_recipe
from vidgraph.models.vlm import STORE
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.extractors import TokenSettings
from vidgraph.settings.served import MAX_FRAMES
from vidgraph.weights.network_folder import NetworkRecord

if TYPE_CHECKING:
    from vidgraph.models.inference import TrainedModel

log = logging.getLogger(__name__)
SHORT_SIDE = 512  # SmolVLM2's own size. For Qwen it bounds the number of tokens.


class TokenBackend(LocalBackend):
    def __init__(self, options: BackendOptions, tower: TokenSettings) -> None:
        """`tower` names the model, and its number of frames."""
        recipe = build_recipe({"family": "vlm-zero-shot", "decode": {"beam_size": 1}})
        super().__init__(options, ModelCard(recipe, 0.0))
        self.name, self.frames, self.extractor = (
            tower.model,
            tower.frames,
            extractor_of(STORE, tower),
        )
        self.tower = replace(tower, frames=MAX_FRAMES)  # It reads every frame that it is given.

    @classmethod
    def accepts(cls, options: BackendOptions) -> bool:
        return False  # `PretrainedBackend` chooses it, by the model's config.

    def sampling(self) -> tuple[SamplingSettings, MotionRun | None]:
        return SamplingSettings(self.frames, short_side=SHORT_SIDE), None

    def settings(self) -> dict[str, Any]:
        return {
            "version": [self.family.version, self.extractor.version],
            "revision": resolve_revision(STORE, self.tower),
            "prompt": self.options.instruction(),
            "mixed_precision": self.options.mixed_precision,
        }

    @cached_property
    def record(self) -> NetworkRecord:
        """The model's record. The model is downloaded if it is not here yet."""
        record = fetch_network(STORE, self.tower)
        log.info("Using %s at revision %s", self.name, record.digest)
        return record

    def network(self, stage: str) -> NetworkRecord:
        return self.record

    def load_model(self) -> "TrainedModel":
        from vidgraph.models.inference import TrainedModel
        from vidgraph.models.vlm.model import Pretrained

        device = self.device  # A wrong one is refused before the download.
        captioner = Pretrained(self.card, locate_network(self.record))
        captioner.warns_of_frames = self.options.frames is not None  # A still gets one on purpose.
        return TrainedModel.placed(captioner, self.reads, device, self.options.mixed_precision)
