"""A captioner as training, prediction and captioning see it: stores go in, and text comes out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from vidgraph.corpus.types import Clip
from vidgraph.models.card import ModelCard
from vidgraph.models.data import Data, Stores
from vidgraph.models.families import family_of, own_file
from vidgraph.models.settings import BaseRecipe, DecodeSettings
from vidgraph.predictions import Prediction
from vidgraph.weights.files import load_weights, save_weights

ON_CPU = {"on_cpu": True}  # Metadata for a batch's field that is never moved to the device.


class Samples(NamedTuple):
    captions: list[list[str]]  # For each clip.
    log_probabilities: Float[Tensor, "clip sample"]  # With gradients. The end token counts.


class TextCaptioner(nn.Module, ABC):
    """A family with batches of its own: tensors, or lists, dicts or dataclasses of them.

    Names are two words long, to stay clear of the methods and layers of users' subclasses.
    """

    grounds: ClassVar[bool] = False
    # It trains in bfloat16 wherever that is fast, on a CPU too, and never in float16.
    made_for_bfloat16: ClassVar[bool] = False
    portable_checkpoints: ClassVar[bool] = False  # Each checkpoint also gets `save_model`'s files.
    model_card: ModelCard  # What it was started or loaded from.

    def __init__(self, recipe: BaseRecipe) -> None:
        super().__init__()
        self.recipe = recipe

    @classmethod
    def build_model(cls, card: ModelCard) -> Self:
        """Before any trained weights are loaded."""
        model = cls(card.recipe)
        model.model_card = card
        return model

    @classmethod
    def start_model(cls, card: ModelCard, data: Data) -> Self:
        """Before the first step. What the data decides belongs in the card's `details`."""
        origin = card.recipe.train.start_from
        return cls.load_model(card, Path(origin).expanduser()) if origin else cls.build_model(card)

    @classmethod
    def load_model(cls, card: ModelCard, folder: Path) -> Self:
        model = cls.build_model(card)
        if own_file(card.recipe.family) or family_of(card.recipe).trains:
            model.restore_weights(load_weights(folder))
        return model

    def place_model(self, device: torch.device, dtype: torch.dtype | None = None) -> Self:
        """`dtype` is that of its computations, which frozen weights may take for good."""
        return self.to(device)

    def save_model(self, folder: Path) -> None:
        """All that `load_model` needs beside the card."""
        save_weights(self.checkpoint_weights(), folder)

    def checkpoint_weights(self) -> dict[str, Tensor]:
        """What training changes. A frozen pretrained network may be left out."""
        return self.state_dict()

    def restore_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)

    def training_examples(self, data: Data) -> dict[str, list[Any]]:
        """Each training clip's captions, as `collate_captions` takes them."""
        return {clip.id: [c.text for c in clip.captions] for clip in data.corpus.split("train")}

    @abstractmethod
    def collate_clips(self, stores: Stores, ids: list[str], device: torch.device) -> Any:
        """A batch that is bound for `device`, but still on the CPU. It may run in a thread."""

    def collate_for_training(self, stores: Stores, ids: list[str], device: torch.device) -> Any:
        """It may leave out what no loss depends on."""
        return self.collate_clips(stores, ids, device)

    @abstractmethod
    def collate_captions(self, examples: list[tuple[int, Any]], clips: Any) -> Any:
        """Each example comes with the place of its clip in `clips`."""

    def split_captions(self, captions: Any) -> list[Any]:
        """Split a batch's captions into parts that fit in memory, each for the same clips."""
        return [captions]

    def cast_clips(self, clips: Any, dtype: torch.dtype) -> Any:
        """With the features in the precision of a training step."""
        return clips

    @abstractmethod
    def losses(self, clips: Any, captions: Any, teacher: float = 1.0) -> dict[str, Tensor]:
        """Unweighted sums over the batch. `teacher` is for scheduled sampling."""

    @abstractmethod
    def loss_counts(self, captions: Any) -> Mapping[str, Tensor | int]:
        """How many terms each sum has, even one that this batch lacks. The caption's is first."""

    def loss_weights(self) -> Mapping[str, float]:
        """Those that are not 1."""
        return {}

    @abstractmethod
    def generate_captions(self, clips: Any, decode: DecodeSettings) -> list[str]:
        """A sentence for each clip."""

    def sample_captions(self, clips: Any, count: int) -> Samples:
        """`count` independent draws for each clip, from the model's whole distribution."""
        raise NotImplementedError(f"{type(self).__name__} does not sample captions.")

    def predict_clips(
        self, clips: list[Clip], batch: Any, data: Data, explain: bool
    ) -> list[Prediction]:
        """A family that grounds or explains its captions adds that here."""
        return [Prediction(c, [], []) for c in self.generate_captions(batch, self.recipe.decode)]

    def worth_compiling(self) -> list[nn.Module]:
        """The parts that `compute.compile` hands to torch.compile: those without Python loops."""
        return []


def map_tensors(change: Callable[[Tensor], Tensor], batch: Any) -> Any:
    if isinstance(batch, Tensor):
        return change(batch)
    if isinstance(batch, dict):
        return {name: map_tensors(change, value) for name, value in batch.items()}
    if type(batch) is list:
        return [map_tensors(change, value) for value in batch]
    if is_dataclass(batch) and not isinstance(batch, type):
        moved = {f.name: getattr(batch, f.name) for f in fields(batch) if f.metadata != ON_CPU}
        return replace(batch, **map_tensors(change, moved))
    return batch


def on_device(batch: Any, device: torch.device) -> Any:
    """Half precision is widened once it is there."""

    def move(tensor: Tensor) -> Tensor:
        # Apple's GPU could read the source after it has been freed.
        tensor = tensor.to(device, non_blocking=device.type != "mps")
        return tensor.float() if tensor.dtype == torch.half else tensor

    return map_tensors(move, batch)
