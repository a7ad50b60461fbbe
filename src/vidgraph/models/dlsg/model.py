"""D-LSG's captioner (Bai et al., 2021) and its ablations. The validator is in `critic`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vidgraph.errors import VidgraphError
from vidgraph.models.card import ModelCard
from vidgraph.models.data import Data
from vidgraph.models.dlsg import EQUATIONS, SPEC, DlsgRecipe
from vidgraph.models.dlsg.decoder import Attended, Decoder
from vidgraph.models.dlsg.encoder import ConditionalGraph, Encoder, FrameNodes, VisualWords
from vidgraph.models.interface import Captioner, Captions, Clips, Description, Sizes
from vidgraph.models.search import search
from vidgraph.models.settings import DecodeSettings

STATISTICS_CLIPS = 512  # The most that are read to standardise the features.
log = logging.getLogger(__name__)


class Draft(NamedTuple):
    """One pass of the generator, with what the validator needs of it."""

    loss: Float[Tensor, ""]  # L_C, summed over words.
    logits: Float[Tensor, "token word"]  # Packed as `Tokens.of(captions.lengths)`.
    truth: Int[Tensor, " token"]
    selected: Float[Tensor, "2 caption selected dim"]  # The K' visual words, without gradients.
    shares: Float[Tensor, "2 caption selected"]  # 1 / K' in Eq. 7; 0 for padding.


class DLSG(Captioner):
    recipe: DlsgRecipe

    def __init__(self, recipe: DlsgRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        if recipe.model.conditional_graph and not sizes.regions:
            raise VidgraphError(
                f'{type(self).__name__} does not read "regions". Add them to its `reads`, or set '
                "`model.conditional_graph: false`."
            )
        self.encoder = Encoder(recipe.model, sizes)
        self.decoder = Decoder(recipe.model, sizes.vocabulary)

    @classmethod
    def start_model(cls, card: ModelCard, data: Data) -> Self:
        """A model that is fine-tuned keeps the equations that its weights were trained in."""
        recipe = card.recipe_as(DlsgRecipe)
        if origin := recipe.train.start_from:
            earlier = ModelCard.load(Path(origin).expanduser()).recipe
            if isinstance(earlier, DlsgRecipe):  # Another family is refused for its layers.
                own, values = recipe.model, vars(earlier.model)
                used = [key for key in EQUATIONS if SPEC.uses(earlier).get(f"model.{key}", True)]
                kept = {key: values[key] for key in used if values[key] != getattr(own, key)}
                if kept:
                    said = " and ".join(f"`{key}: {value}`".lower() for key, value in kept.items())
                    log.warning("%s was trained with %s, which this model keeps.", origin, said)
                card = replace(card, recipe=replace(recipe, model=replace(own, **kept)))
        model = super().start_model(card, data)
        if recipe.model.standardise_features and not origin:
            model._fit_standardisers(data)
        return model

    def _fit_standardisers(self, data: Data) -> None:
        """Measure evenly spaced training clips. A subclass may change the encoder or its input."""
        parts = [part for part in self.modules() if isinstance(part, FrameNodes | ConditionalGraph)]
        clips = data.corpus.split("train")
        for clip in clips[:: len(clips) // STATISTICS_CLIPS + 1]:
            features = self.collate_clips(data.stores, [clip.id], torch.device("cpu"))
            for part in parts:
                part.partial_fit(features)

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        logits, _ = self.decoder.teacher_force(self.encoder(clips), captions, teacher)
        return {"words": captions.word_loss(logits)}

    def draft(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> Draft:
        visual = self.encoder(clips)
        logits, attended = self.decoder.teacher_force(visual, captions, teacher)
        loss, truth = captions.word_loss(logits), captions.packed(captions.words).data
        return Draft(loss, logits, truth, *self._select(visual, captions.clip, attended))

    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        visual = self.encoder(clips)
        state, memory = self.decoder.start(len(clips.row_counts)), self.decoder.precompute(visual)
        found = search(self.decoder.step, state, memory, decode, self.recipe.text.max_words)
        if not explain or visual.sources is None:
            return Description(found.words)
        objects, motion = visual.sources
        return Description(found.words, insights={"object_words": objects, "motion_words": motion})

    def word_layer(self) -> nn.Linear:
        return self.decoder.output

    def worth_compiling(self) -> list[nn.Module]:
        return [part for part in (self.encoder.graph, self.encoder.aggregation) if part is not None]

    @torch.no_grad()
    def _select(
        self, visual: VisualWords, clip: Int[Tensor, " caption"], attended: Attended
    ) -> tuple[Float[Tensor, "2 caption selected dim"], Float[Tensor, "2 caption selected"]]:
        """The K' words of each channel to which the decoder attended most."""
        if visual.absent is not None:
            attended = attended.masked_fill(visual.absent[clip], -1)
        count = min(self.recipe.critic.selected_words, attended.shape[-1])
        weights, chosen = attended.transpose(0, 1).topk(count)
        present = (weights >= 0).to(weights.dtype)
        words = visual.words[:, clip].take_along_dim(chosen[..., None], dim=2)
        return words.to(weights.dtype), present / present.sum(dim=-1, keepdim=True)
