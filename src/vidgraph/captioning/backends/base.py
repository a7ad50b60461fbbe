"""The protocol of a backend. `caption` and `predict` use nothing else of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError
from vidgraph.models.data import Data
from vidgraph.models.vlm import DEFAULT_PROMPT
from vidgraph.predictions import Prediction
from vidgraph.settings.data import MotionRun, SamplingSettings
from vidgraph.settings.served import MAX_CONCURRENCY, MAX_FRAMES
from vidgraph.system.memory import HalvingBatches

if TYPE_CHECKING:
    from vidgraph.cache.store import Arrays

FRAMES = "frames"  # The store of sampled frames. `SampledClip` reads its entries.


class ClipRefused(VidgraphError):
    """A backend with batches of one has no caption for this clip, but can go on with the next."""


def check_frames(frames: int | None) -> None:
    if frames is not None and not 1 <= frames <= MAX_FRAMES:
        raise VidgraphError(f"A clip can't have {frames} frames. Give 1 to {MAX_FRAMES}.")


@dataclass(frozen=True)
class BackendOptions:
    """What the user asked for. None leaves the choice to the backend."""

    model: str | None = None
    device: str = "auto"
    prompt: str | None = None
    frames: int | None = None
    trust_code: bool = False
    mixed_precision: bool = True
    batch_size: int | None = None
    server: str | None = None
    concurrency: int | None = None
    context: str | None = None

    def __post_init__(self) -> None:
        check_frames(self.frames)
        if self.prompt is not None and not self.prompt.strip():
            raise VidgraphError("The prompt is empty. Write an instruction, or leave it out.")
        if self.context is not None and not self.context.strip():
            raise VidgraphError(
                "The context is empty. Say what the footage shows, or leave it out."
            )
        if self.concurrency is not None and self.server is None:
            raise VidgraphError("--concurrency counts requests to a server. Add --server URL.")
        if self.concurrency is not None and not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise VidgraphError(
                f"The concurrency can't be {self.concurrency}. Give 1 to {MAX_CONCURRENCY}."
            )

    def instruction(self, default: str = DEFAULT_PROMPT) -> str:
        """Return what the model is told: the context, and then the prompt or the `default`."""
        prompt, context = self.prompt or default, (self.context or "").strip()
        if context and context[-1].isalnum():
            context += "."
        return f"{context} {prompt}" if context else prompt


class Backend(ABC):
    """Turns clips into captions. Building one is cheap: all costly work waits for `load`."""

    reads: tuple[str, ...] = (FRAMES,)  # The stores that `describe` gets.
    batch_size = 1  # The most clips that `describe` takes at once.
    concurrency = 0  # The most calls of `describe` at once, in threads. 0 is the caller's thread.
    takes_any_frames = False  # The scan may choose other frames than those of `sampling`.
    takes_hints = False  # It has a prompt, and implements `hinted`.
    libraries: tuple[str, ...] = ()  # What it imports beside the light package.

    def __init__(self, options: BackendOptions) -> None:
        self.options = options

    @classmethod
    @abstractmethod
    def accepts(cls, options: BackendOptions) -> bool:
        """Return whether these options ask for this backend."""

    @abstractmethod
    def sampling(self) -> tuple[SamplingSettings, MotionRun | None]:
        """Return which frames of a clip it needs, and the frame window of a motion network."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return all that its captions depend on but the frames, with every default resolved.

        The cache key is made from this, so it needs a version that changes when the captions do.
        """

    def fetch(self) -> None:  # noqa: B027 (a server has nothing to download)
        """Download the weights that `load` will need, and load none."""

    def resume(self, records: Path) -> None:  # noqa: B027
        """Keep in this folder the defaults that `settings` would have to ask a server for."""

    def cancel(self) -> None:  # noqa: B027
        """Have the calls of `describe` that are under way in other threads give up."""

    def load(self, extractors: bool = True) -> None:  # noqa: B027
        """Load the networks, unless they are loaded. Only `extract` needs the `extractors`."""

    def extract(self, frames: "Arrays") -> dict[str, "Arrays"]:
        """Make, from a clip's sampled frames, its entry of each store in `reads`."""
        return {FRAMES: frames}

    @abstractmethod
    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        """Caption the clips from their entries in `data.stores`. `explain` asks for insights."""

    def reads_hints(self) -> bool:
        """Return whether the model, once it is loaded, turns out to follow an instruction."""
        return self.takes_hints

    def hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        """Return the caption of a clip's sampled frames, with `hint` before the instruction."""
        raise NotImplementedError(f"{type(self).__name__} takes no prompt.")


def describe_in_batches(
    backend: Backend, clips: list[Clip], data: Data, explain: bool = False
) -> list[Prediction]:
    """Caption any number of clips. The batch size is halved for good when memory runs out."""
    batches = HalvingBatches(backend.batch_size)
    predictions = batches.map(lambda batch: backend.describe(batch, data, explain), clips)
    backend.batch_size = batches.size
    return predictions
