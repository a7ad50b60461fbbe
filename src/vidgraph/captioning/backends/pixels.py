"""The backend for any other image-text-to-text model of transformers, or a quantised one."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidgraph.captioning.backends.base import FRAMES, Backend, BackendOptions
from vidgraph.captioning.backends.tokens import SHORT_SIDE
from vidgraph.corpus.types import Clip
from vidgraph.features.fetch import pin_revision, resolve_revision
from vidgraph.models.data import Data
from vidgraph.models.vlm import STORE
from vidgraph.predictions import Prediction
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.extractors import TokenSettings

if TYPE_CHECKING:
    from vidgraph.cache.store import Arrays
    from vidgraph.captioning.backends.pixel_model import PixelModel

log = logging.getLogger(__name__)
VERSION = 1  # Bump it when the same model and frames give another caption.


class PixelBackend(Backend):
    def __init__(self, options: BackendOptions, source: TokenSettings) -> None:
        """`source` names the model, and its number of frames."""
        super().__init__(options)
        self.source, self.prompt = source, options.instruction()

    @classmethod
    def accepts(cls, options: BackendOptions) -> bool:
        return False  # `PretrainedBackend` chooses it, by the model's config.

    def sampling(self) -> tuple[SamplingSettings, MotionRun | None]:
        return SamplingSettings(self.source.frames, short_side=SHORT_SIDE), None

    @cached_property
    def revision(self) -> str:
        return resolve_revision(STORE, self.source, any_family=True)

    def settings(self) -> dict[str, Any]:
        return {
            "backend": "pixels",
            "version": VERSION,
            "revision": self.revision,
            "prompt": self.prompt,
            "mixed_precision": self.options.mixed_precision,
        }

    @cached_property
    def folder(self) -> Path:
        """The model's folder. Its weights are downloaded only if transformers can run it."""
        from vidgraph.weights import hub
        from vidgraph.weights.image_text import check_runnable

        name = model = self.source.model
        if not hub.is_local(name):
            model = f"{name.partition('@')[0]}@{self.revision}"
        check_runnable(hub.find_model(model), name)
        folder, _ = hub.fetch_model(model, (hub.SAFETENSORS, hub.PICKLE))
        pin_revision(STORE, self.source, self.revision)
        return folder

    def fetch(self) -> None:
        log.info("%s is in %s", self.source.model, self.folder)

    @cached_property
    def model(self) -> "PixelModel":
        from vidgraph.captioning.backends.pixel_model import PixelModel
        from vidgraph.system.devices import choose_device

        name, frames = self.source.model, self.source.frames
        device = choose_device(self.options.device, apple_gpu=True)
        model = PixelModel(name, self.folder, self.prompt, device, self.options.mixed_precision)
        if frames > 1 and not model.layout.all_frames:
            log.warning("%s takes one image, so it sees only a clip's middle frame.", name)
        log.info("Using %s at revision %s", name, self.revision)
        return model

    def load(self, extractors: bool = True) -> None:
        _ = self.model

    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        from vidgraph.video.sampled import SampledClip

        sampled = (SampledClip(data.stores[FRAMES][clip.id]) for clip in clips)
        return [Prediction(self.model.caption(clip), [], []) for clip in sampled]

    def reads_hints(self) -> bool:
        return self.model.template is not None  # Without one, it would continue the hint.

    def hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        from vidgraph.video.sampled import SampledClip

        return self.model.caption(SampledClip(frames), hint)
