"""Opens a model folder, and has its captioner describe clips."""

import sys
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import TypeVar

import torch

from vidgraph.corpus.types import Clip
from vidgraph.errors import VidgraphError, is_out_of_memory
from vidgraph.models.base import TextCaptioner, on_device
from vidgraph.models.card import CARD_FILE, FAMILY_FILE, ModelCard
from vidgraph.models.data import BATCH_CLIPS, Data
from vidgraph.models.families import family_of, own_file, stages_read
from vidgraph.models.settings import BaseRecipe
from vidgraph.predictions import Predictions
from vidgraph.system.devices import has_bfloat16
from vidgraph.system.onednn import faster_products

Item = TypeVar("Item")


def batches_of(items: list[Item]) -> list[list[Item]]:
    return [items[start : start + BATCH_CLIPS] for start in range(0, len(items), BATCH_CLIPS)]


def family_class(recipe: BaseRecipe, file: Path | None = None) -> type[TextCaptioner]:
    """`file` is a model folder's copy of the file of a user's own class, which this runs."""
    if (file := file or own_file(recipe.family)) is None:
        return resolve_name(family_of(recipe).model)
    module = sys.modules["vidgraph_own_family"] = ModuleType("vidgraph_own_family")
    module.__file__ = str(file.absolute())
    exec(compile(file.read_bytes(), file, "exec"), vars(module))  # Leaves no __pycache__.
    name = recipe.family.rpartition(":")[2]
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, TextCaptioner)):
        raise VidgraphError(f"{file} has no subclass of Captioner named {name}. Correct `family`.")
    return found


@dataclass(frozen=True)
class TrainedModel:
    captioner: TextCaptioner
    stages: tuple[str, ...]  # The stores that it reads.
    device: torch.device

    @classmethod
    def load(
        cls,
        folder: Path,
        device: torch.device,
        trust_code: bool = False,
        card: ModelCard | None = None,
        mixed_precision: bool = True,
    ) -> "TrainedModel":
        """`card` takes the place of the folder's own."""
        card = card or ModelCard.load(folder)
        code = folder / FAMILY_FILE if own_file(card.recipe.family) else None
        if code and not trust_code:
            raise VidgraphError(
                f"{folder} holds a model class of its own, and loading it runs {code}. "
                "Read that file, then pass --trust-code."
            )
        stages, family = stages_read(card.recipe, code), family_class(card.recipe, code)
        try:
            captioner = family.load_model(card, folder)
        except (KeyError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            raise VidgraphError(
                f"The weights in {folder} don't fit its {CARD_FILE}, or that is damaged "
                f"({str(error).splitlines()[0]}). Copy the folder again."
            ) from error
        return cls.placed(captioner, stages, device, mixed_precision)

    @classmethod
    def placed(
        cls,
        captioner: TextCaptioner,
        stages: tuple[str, ...],
        device: torch.device,
        mixed_precision: bool,
    ) -> "TrainedModel":
        """Move a captioner to the device, in the precision that suits both."""
        half = mixed_precision and captioner.made_for_bfloat16 and has_bfloat16(device)
        captioner.place_model(device, torch.bfloat16 if half else None)
        return cls(captioner.eval(), stages, device)

    @torch.no_grad()
    @faster_products()
    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> Predictions:
        """Caption the clips as one batch."""
        data = data.only(self.stages)
        batch = self.captioner.collate_clips(data.stores, [clip.id for clip in clips], self.device)
        said = self.captioner.predict_clips(clips, on_device(batch, self.device), data, explain)
        return {clip.id: prediction for clip, prediction in zip(clips, said, strict=True)}
