"""The three baselines of HAST's paper."""

from collections.abc import Iterable
from typing import cast

import torch
from jaxtyping import Int
from torch import Tensor, nn

from vidgraph.graphs.band import Mask, Nodes
from vidgraph.models.baselines import GvdRecipe, TemporalRecipe, TransformerRecipe
from vidgraph.models.baselines.transformer import DecoderLayer, Encoder, Items, positions
from vidgraph.models.hast.attention import RegionAttention
from vidgraph.models.hast.decoder import TopDownDecoder, mixed_words
from vidgraph.models.hast.encoder import RowEmbedding, TemporalEncoder, row_mask
from vidgraph.models.hast.model import GroundedCaptioner
from vidgraph.models.interface import Captioner, Captions, Clips, Description, Sizes
from vidgraph.models.search import Beams, Stepped, Tensors, search
from vidgraph.models.settings import DecodeSettings

Words = Int[Tensor, "caption step"]


class TemporalAttention(Captioner):
    """Temp-Attn, which has no regions."""

    def __init__(self, recipe: TemporalRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.temporal = TemporalEncoder(recipe.model, sizes)
        self.decoder = TopDownDecoder(recipe.model, sizes.vocabulary, regions=None)

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        memory = self.decoder.precompute_rows(self.temporal(clips))
        hidden, _ = self.decoder.teacher_force(memory, captions, teacher)
        return {"words": captions.word_loss(self.decoder.logits(hidden))}

    def describe(self, clips: Clips, decode: DecodeSettings, explain: bool = False) -> Description:
        memory = self.decoder.precompute_rows(self.temporal(clips))
        return Description(self.decoder.generate(memory, decode, self.recipe.text.max_words).words)

    def word_layer(self) -> nn.Linear:
        return self.decoder.output


class ZhouGVD(GroundedCaptioner):
    """GVD (Zhou et al., CVPR 2019): self-attention among all regions, then one attention."""

    def __init__(self, recipe: GvdRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, RegionAttention(recipe.model))
        self.encoder = Encoder(recipe.model.graph_width, recipe.model)

    def relate(self, nodes: Nodes, mask: Mask, clips: Clips, insights: Tensors | None) -> Nodes:
        return self.encoder(nodes.flatten(1, 2), mask.flatten(1)).view(nodes.shape)


class MaskedTransformer(Captioner):
    """M. Trans (Zhou et al., CVPR 2018), with the true segment for a proposal's mask."""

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

    def word_layer(self) -> nn.Linear:
        return cast(nn.Linear, self.output[-1])

    def losses(self, clips: Clips, captions: Captions, teacher: float = 1.0) -> dict[str, Tensor]:
        encoded = self._encode(clips)
        memory = {name: value.index_select(0, captions.clip) for name, value in encoded.items()}
        previous = captions.words_before()
        if teacher < 1:
            previous = self._scheduled_inputs(previous, memory, teacher)
        words = self._embed(previous, first=0)
        for number, layer in enumerate(self.layers):
            words = layer(words, memory[f"rows{number}"], memory["visible"])
        return {"words": captions.word_loss(self.output(captions.packed(words).data))}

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

    def _step(self, beams: Beams, state: Tensors, memory: Tensors) -> Stepped:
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
