"""Transformer layers for two of the baselines.

torch's own need a width that the heads divide, and GVD has 6 heads at width 1024.
"""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.models.baselines import TransformerSettings
from vidgraph.models.search import Beams

Items = Float[Tensor, "batch item dim"]
KeyValues = Float[Tensor, "batch item 2 head dim"]
Word = Float[Tensor, "beam 1 dim"]
Visible = Bool[Tensor, "batch item"]


def positions(count: int, like: Float[Tensor, "... dim"]) -> Float[Tensor, "count dim"]:
    """Sinusoidal position codes, at the width and on the device of `like`."""
    width = like.shape[-1]
    rates = 10_000 ** (-torch.arange(0, width, 2, device=like.device) / width)
    angles = torch.arange(count, device=like.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]


class Attention(nn.Module):
    """Multi-head attention as a residual block, with the norm first."""

    def __init__(self, width: int, settings: TransformerSettings) -> None:
        super().__init__()
        self.heads = settings.transformer_heads
        # The fused kernels want a head's width to be a multiple of 8.
        inner = self.heads * 8 * math.ceil(width / self.heads / 8)
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, inner, bias=False)
        self.key_and_value = nn.Linear(width, 2 * inner, bias=False)
        self.output = nn.Linear(inner, width, bias=False)
        self.dropout = nn.Dropout(settings.transformer_dropout)

    def precompute(self, items: Items) -> KeyValues:
        return self.key_and_value(items).unflatten(2, (2, self.heads, -1))

    def precompute_own(self, items: Items) -> KeyValues:
        """For self-attention, where keys pass through the same norm as queries."""
        return self.precompute(self.norm(items))

    def forward(
        self, items: Items, memory: KeyValues, visible: Visible | None = None, causal: bool = False
    ) -> Items:
        queries = self.query(self.norm(items)).unflatten(2, (self.heads, -1)).transpose(1, 2)
        keys, values = memory.transpose(1, 3).unbind(dim=2)
        mask = None if visible is None else visible[:, None, None]
        seen = functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=mask, is_causal=causal
        )
        return items + self.dropout(self.output(seen.transpose(1, 2).flatten(2)))


class FeedForward(nn.Module):
    """Half as wide inside as outside, as in GVD."""

    def __init__(self, width: int, settings: TransformerSettings) -> None:
        super().__init__()
        inner = (width + 1) // 2
        self.layers = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, inner),
            nn.ReLU(),
            nn.Linear(inner, width),
            nn.Dropout(settings.transformer_dropout),
        )

    def forward(self, items: Items) -> Items:
        return items + self.layers(items)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, settings: TransformerSettings) -> None:
        super().__init__()
        self.attention = Attention(width, settings)
        self.feed_forward = FeedForward(width, settings)

    def forward(self, items: Items, visible: Visible) -> Items:
        own = self.attention.precompute_own(items)
        return self.feed_forward(self.attention(items, own, visible))


class Encoder(nn.Module):
    def __init__(self, width: int, settings: TransformerSettings) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EncoderLayer(width, settings) for _ in range(settings.transformer_layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, items: Items, visible: Visible) -> Items:
        # Some kernels give NaN where nothing is visible. The caller ignores those results.
        visible = visible | ~visible.any(dim=1, keepdim=True)
        for layer in self.layers:
            items = layer(items, visible)
        return self.norm(items)


class DecoderLayer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.words = Attention(settings.hidden_width, settings)
        self.rows = Attention(settings.hidden_width, settings)
        self.feed_forward = FeedForward(settings.hidden_width, settings)

    def forward(self, words: Items, rows: KeyValues, visible: Visible) -> Items:
        words = self.words(words, self.words.precompute_own(words), causal=True)
        return self.feed_forward(self.rows(words, rows, visible))

    def step(
        self, beams: Beams, word: Word, earlier: KeyValues | None, rows: KeyValues, visible: Visible
    ) -> tuple[Word, KeyValues]:
        """One more word, from the kept keys and values of those before it."""
        own = self.words.precompute_own(word)
        if earlier is not None:
            own = torch.cat([earlier, own], dim=1)
        by_clip = beams.by_clip(self.words(word, own)[:, 0])
        return self.feed_forward(beams.by_beam(self.rows(by_clip, rows, visible))[:, None]), own
