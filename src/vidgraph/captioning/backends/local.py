"""What the backends that run in this process share: a model's extractors, graphs and captioner."""

import logging
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from vidgraph.cache.keys import non_defaults
from vidgraph.captioning.backends.base import Backend, BackendOptions
from vidgraph.corpus.types import Clip, Corpus
from vidgraph.errors import VidgraphError
from vidgraph.features.fetch import load_extractor, locate_network
from vidgraph.graphs import GRAPHS
from vidgraph.models.card import ModelCard
from vidgraph.models.data import Data, InMemory
from vidgraph.models.families import build_recipe, family_of
from vidgraph.models.vlm import LORA, STORE, ZERO_SHOT, LoraRecipe, ZeroShotRecipe
from vidgraph.predictions import Prediction
from vidgraph.settings.fields import merge
from vidgraph.weights.network_folder import NetworkRecord

if TYPE_CHECKING:
    import numpy as np
    import torch

    from vidgraph.cache.store import Arrays
    from vidgraph.models.inference import TrainedModel
    from vidgraph.models.vlm.model import Pretrained
    from vidgraph.models.vlm.prompts import Text

log = logging.getLogger(__name__)
TORCH_LIBRARIES = ("torch", "PIL", "h5py", "jaxtyping", "safetensors")
# A language model reads all its weights for each word, however many clips it writes for.
# A batch is also the most work that a kill can lose.
LARGE_MODEL_BATCH = 8


class LocalBackend(Backend):
    """Makes a clip's features with the same networks and graphs as the workflow."""

    def __init__(self, options: BackendOptions, card: ModelCard, code: Path | None = None) -> None:
        """`code` is the file of a user's own model class."""
        super().__init__(options)
        self.card, self.family = _with_prompt(card, options), family_of(card.recipe, code)
        self.reads = self.family.reads(card.recipe)
        self.takes_hints = self.family in (ZERO_SHOT, LORA)
        self.batch_size = options.batch_size or (LARGE_MODEL_BATCH if self.family.large else 1)

    @abstractmethod
    def network(self, stage: str) -> NetworkRecord:
        """Return the record of the network that makes a store."""

    @abstractmethod
    def load_model(self) -> "TrainedModel":
        """Load the captioner itself."""

    def load_graph(self, stage: str) -> Callable[["Arrays"], "np.ndarray"]:
        """Return what ranks each region's neighbours, [frame, region, neighbour]."""
        raise NotImplementedError(f"{type(self).__name__} builds no graphs.")

    @cached_property
    def device(self) -> "torch.device":
        from vidgraph.system.devices import choose_device

        return choose_device(self.options.device, apple_gpu=self.family.pretrained)

    @cached_property
    def model(self) -> "TrainedModel":
        return self.load_model()

    @cached_property
    def extractors(self) -> dict[str, Callable[..., "Arrays"]]:
        loaded = {}
        for stage in (stage for stage in self.reads if stage not in GRAPHS):
            log.info("Loading the %s network", stage)
            record, mixed = self.network(stage), self.options.mixed_precision
            loaded[stage] = load_extractor(record, self.device, mixed).extract
        return loaded

    @cached_property
    def graphs(self) -> dict[str, Callable[["Arrays"], "np.ndarray"]]:
        return {stage: self.load_graph(stage) for stage in self.reads if stage in GRAPHS}

    def fetch(self) -> None:
        for stage in self.reads:
            if stage not in GRAPHS:
                locate_network(self.network(stage))

    def load(self, extractors: bool = True) -> None:
        for part in ("model", "graphs", "extractors") if extractors else ("model",):
            getattr(self, part)

    def extract(self, frames: "Arrays") -> dict[str, "Arrays"]:
        from vidgraph.video.sampled import SampledClip

        clip = SampledClip(frames)
        features = {stage: extract(clip) for stage, extract in self.extractors.items()}
        for stage, rank in self.graphs.items():
            features[stage] = {"neighbours": rank(features["regions"])}
        return features

    def describe(self, clips: list[Clip], data: Data, explain: bool = False) -> list[Prediction]:
        return list(self.model.describe(clips, data, explain).values())

    def text(self) -> "Text":
        """Return the tokenizer of a video-language model."""
        return cast("Pretrained", self.model.captioner).text

    def hinted(self, clip: Clip, frames: "Arrays", hint: str) -> str:
        import numpy as np

        # The hint joins the clip's own chat template, to which the model adds its instruction.
        tokens = self.extract(frames)[STORE]
        template = self.text().instructed(tokens["prompt"].tolist(), f"{hint} ")
        store: Any = InMemory({clip.id: tokens | {"prompt": np.array(template, np.int32)}})
        [said] = self.describe([clip], Data(Corpus((), "a video's pixels"), {STORE: store}))
        return said.caption


def _with_prompt(card: ModelCard, options: BackendOptions) -> ModelCard:
    if options.prompt is None and options.context is None:
        return card
    recipe = card.recipe
    if not isinstance(recipe, ZeroShotRecipe | LoraRecipe):
        raise VidgraphError(
            f"{options.model} is of the family `{recipe.family}`, which takes no prompt. "
            "Leave the prompt and context out, or use a video-language model."
        )
    if (prompt := options.instruction(recipe.model.prompt)) == recipe.model.prompt:
        return card
    asked = build_recipe(merge(non_defaults(recipe, ["family"]), {"model": {"prompt": prompt}}))
    if options.prompt in (None, recipe.model.prompt):
        return replace(card, recipe=asked)
    # The length of its training captions doesn't bound the answer to another instruction.
    return replace(card, recipe=asked, details=card.details | {"limits": None})
