"""M. Trans (Zhou et al., CVPR 2018), with the true segment in place of a proposal's mask."""

from collections.abc import Iterable
from typing import cast

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vidgraph.models.baselines import TransformerRecipe, TransformerSettings
from vidgraph.models.baselines.transformer import (
    Attention,
    Encoder,
    FeedForward,
    Items,
    KeysAndValues,
    Visible,
    positions,
)
from vidgraph.models.hast.decoder import mixed_words, packed, word_loss, words_before
from vidgraph.models.hast.encoder import RowEmbedding, row_mask
from vidgraph.models.interface import Captioner, Captions, Clips, Description, Sizes
from vidgraph.models.search import Beams, Tensors, search
from vidgraph.models.settings import DecodeSettings

Words = Int[Tensor, "caption step"]


class DecoderLayer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.words = Attention(settings.hidden_width, settings)
        self.rows = Attention(settings.hidden_width, settings)
        self.feed_forward = FeedForward(settings.hidden_width, settings)

    def forward(self, words: Items, rows: KeysAndValues, visible: Visible) -> Items:
        words = self.words(words, self.words.precompute_own(words), causal=True)
        return self.feed_forward(self.rows(words, rows, visible))

    def step(
        self,
        beams: Beams,
        word: Float[Tensor, "beam 1 dim"],
        earlier: KeysAndValues | None,
        rows: KeysAndValues,
        visible: Visible,
    ) -> tuple[Float[Tensor, "beam 1 dim"], KeysAndValues]:
        """One more word, from the kept keys and values of those before it."""
        own = self.words.precompute_own(word)
        if earlier is not None:
            own = torch.cat([earlier, own], dim=1)
        by_clip = beams.by_clip(self.words(word, own)[:, 0])
        return self.feed_forward(beams.by_beam(self.rows(by_clip, rows, visible))[:, None]), own


class MaskedTransformer(Captioner):
    def __init__(self, recipe: TransformerRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        model = recipe.model
        self.embed_rows = RowEmbedding(model, sizes)
        self.encoder = Encoder(model.hidden_width, model)
        self.embedding = nn.Embedding(sizes.vocabulary, model.hidden_width)
        self.dropout = nn.Dropout(model.transformer_dropout)
        layers = nn.ModuleList(DecoderLayer(model) for _ in range(model.transformer_layers))
        self.layers = cast(Iterable[DecoderLayer], layers)
        self.output = nn.Sequential(
            nn.LayerNorm(model.hidden_width), nn.Linear(model.hidden_width, sizes.vocabulary)
        )

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        memory = {
            name: value.index_select(0, captions.clip)
            for name, value in self._encode(clips).items()
        }
        previous = words_before(captions.words[:, : int(captions.lengths[0])])
        if teacher < 1:
            previous = self._scheduled_inputs(previous, memory, teacher)
        words = self._embed(previous, first=0)
        for number, layer in enumerate(self.layers):
            words = layer(words, memory[f"rows{number}"], memory["visible"])
        return {"words": word_loss(self.output(packed(words, captions).data), captions)}

    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        found = search(self._step, {}, self._encode(clips), decode, self.recipe.text.max_words)
        return Description(found.words)

    def _encode(self, clips: Clips) -> Tensors:
        visible = row_mask(clips)
        count = visible.shape[1]
        rows = self.embed_rows(clips.appearance[:, :count], clips.motion[:, :count])
        rows = self.encoder(rows + positions(count, rows), visible)
        return {"visible": visible} | {
            f"rows{number}": layer.rows.precompute(rows) for number, layer in enumerate(self.layers)
        }

    def _embed(self, words: Words, first: int) -> Items:
        embedded = self.embedding(words)
        return self.dropout(embedded + positions(first + words.shape[1], embedded)[first:])

    def _step(
        self, beams: Beams, state: Tensors, memory: Tensors
    ) -> tuple[Tensor, Tensors, Tensors]:
        word, kept = self._embed(beams.words[:, None], beams.position), {}
        for number, layer in enumerate(self.layers):
            name, rows = f"words{number}", memory[f"rows{number}"]
            word, kept[name] = layer.step(beams, word, state.get(name), rows, memory["visible"])
        return self.output(word[:, 0]), kept, {}

    def _scheduled_inputs(self, previous: Words, memory: Tensors, teacher: float) -> Words:
        """Scheduled sampling: picks the parallel pass's inputs, word by word."""
        count = len(previous)
        owners = torch.arange(count, device=previous.device)
        words = [previous[:, 0]]
        state: Tensors = {}
        with torch.no_grad():
            for position, true_words in enumerate(previous[:, 1:].unbind(dim=1)):
                beams = Beams(position, words[-1], owners, torch.zeros_like(owners), count, 1)
                logits, state, _ = self._step(beams, state, memory)
                words.append(mixed_words(true_words, logits, teacher))
        # Autocast would reuse the weights that it has just cast, which carry no gradient.
        torch.clear_autocast_cache()
        return torch.stack(words, dim=1)
