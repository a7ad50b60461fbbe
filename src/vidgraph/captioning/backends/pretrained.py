"""The backend for a pretrained model, in a folder or on huggingface.co.

Which code runs a model depends on its config.json, which may need a download. Choosing a backend
must not, so this one hands all work on to another, which it chooses when it is first needed.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidgraph.captioning.backends.base import Backend, BackendOptions
from vidgraph.captioning.backends.local import TORCH_LIBRARIES
from vidgraph.captioning.backends.pixels import PixelBackend
from vidgraph.captioning.backends.smolvlm import SmolVLMBackend
from vidgraph.captioning.backends.tokens import TokenBackend
from vidgraph.corpus.types import Clip
from vidgraph.features.extractors import extractor_of
from vidgraph.features.fetch import model_config
from vidgraph.features.vlm import can_fine_tune, fewest_frames
from vidgraph.models.card import CARD_FILE
from vidgraph.models.data import Data
from vidgraph.models.vlm import STORE
from vidgraph.predictions import Prediction
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.extractors import TokenSettings
from vidgraph.system.environment import uses_cuda

if TYPE_CHECKING:
    from vidgraph.cache.store import Arrays

DEFAULT_FRAMES = {"cpu": 2, "cuda": 8}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?")


class PretrainedBackend(Backend):
    takes_any_frames = takes_hints = True
    libraries = (*TORCH_LIBRARIES, *extractor_of(STORE, TokenSettings()).libraries)

    @classmethod
    def accepts(cls, options: BackendOptions) -> bool:
        if options.model is None:
            return True
        if (path := Path(options.model).expanduser()).exists():
            return (path / "config.json").is_file() and not (path / CARD_FILE).exists()
        # A local folder with the owner's name hides a name on the hub only if it holds models.
        hidden = any(path.parent.glob(f"*/{CARD_FILE}")) or (path.parent / "config.json").exists()
        return bool(_HUB_NAME.fullmatch(options.model)) and not hidden

    @cached_property
    def route(self) -> Backend:
        """The backend that runs this model."""
        name = self.options.model or TokenSettings.model
        config = model_config(STORE, TokenSettings(model=name))
        frames = self.options.frames or max(self._usual_frames(), fewest_frames(config))
        source = TokenSettings(model=name, frames=frames)
        if not can_fine_tune(config):
            return PixelBackend(self.options, source)
        kind = SmolVLMBackend if config["model_type"] == "smolvlm" else TokenBackend
        return kind(self.options, source)

    def _usual_frames(self) -> int:
        if not uses_cuda(self.options.device):
            return DEFAULT_FRAMES["cpu"]
        import torch  # Only a machine with a GPU has to ask whether it can be used.

        usable = self.options.device == "cuda" or torch.cuda.is_available()
        return DEFAULT_FRAMES["cuda" if usable else "cpu"]

    @cached_property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.route.reads

    @cached_property
    def batch_size(self) -> int:  # type: ignore[override]
        return self.route.batch_size

    def sampling(self) -> tuple[SamplingSettings, MotionRun | None]:
        return self.route.sampling()

    def settings(self) -> dict[str, Any]:
        return self.route.settings()

    def fetch(self) -> None:
        self.route.fetch()

    def load(self, extractors: bool = True) -> None:
        self.route.load(extractors)

    def extract(self, frames: "Arrays") -> dict[str, "Arrays"]:
        return self.route.extract(frames)

    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        return self.route.describe(clips, data, explain)

    def reads_hints(self) -> bool:
        return self.route.reads_hints()

    def hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        return self.route.hinted(clip, frames, hint)
