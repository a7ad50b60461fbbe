"""Attention over time steps and over regions (Eq. 6 to 8).

`precompute` does, once for a clip, all that does not depend on the word. Queries come as
[clip, slot, dim], so that the beams of a clip share its memory.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from vidgraph.graphs.band import Mask, Nodes
from vidgraph.models.hast import GroundedSettings
from vidgraph.models.search import Tensors
from vidgraph.models.settings import LstmSettings

Queries = Float[Tensor, "clip slot hidden"]  # What attention gives has this shape too.
Scores = Float[Tensor, "clip slot frame region"]
Memory = Mapping[str, Any]  # What `precompute` gave.


def penalties(mask: Bool[Tensor, "clip *item"]) -> Float[Tensor, "clip 1 *item"]:
    """Added to scores, it hides items. It is finite, so a softmax over nothing is not NaN."""
    return torch.where(mask, 0.0, -1e30)[:, None]


class AdditiveScore(nn.Module):
    """Wᵀ tanh(W₁ item + W₂ query) (Eq. 6). `key` is W₁."""

    def __init__(self, item_width: int, settings: LstmSettings) -> None:
        super().__init__()
        self.key = nn.Linear(item_width, settings.attention_width, bias=False)
        self.query = nn.Linear(settings.hidden_width, settings.attention_width, bias=False)
        self.score = nn.Linear(settings.attention_width, 1, bias=False)
        # Where tanh is nearly linear, the query moves all scores alike and the softmax ignores it.
        # So both terms start near unit size, which takes a gain for an LSTM's small states.
        for layer, gain in ((self.key, 1), (self.query, 3), (self.score, 1)):
            nn.init.normal_(layer.weight, std=gain / math.sqrt(layer.in_features))

    def forward(
        self, keys: Float[Tensor, "clip item width"], queries: Queries
    ) -> Float[Tensor, "clip slot item"]:
        return self.score((keys[:, None] + self.query(queries)[:, :, None]).tanh_()).squeeze(3)


class RowAttention(nn.Module):
    """Gives h_frame, from the BiLSTM's states."""

    def __init__(self, settings: LstmSettings) -> None:
        super().__init__()
        self.rows = AdditiveScore(settings.hidden_width, settings)

    def precompute(
        self, rows: Float[Tensor, "clip row hidden"], mask: Bool[Tensor, "clip row"]
    ) -> Tensors:
        rows = rows.contiguous()
        return {"rows": rows, "row_keys": self.rows.key(rows), "row_penalties": penalties(mask)}

    def forward(self, queries: Queries, memory: Memory) -> Queries:
        scores = self.rows(memory["row_keys"], queries) + memory["row_penalties"]
        return scores.softmax(dim=2) @ memory["rows"]


class AttentionWeights(NamedTuple):
    """The decoder's attention, as log-probabilities."""

    regions: Float[Tensor, "*query frame region"]  # β
    frames: Float[Tensor, "*query frame"]  # α

    def summary(self) -> Tensors:
        """The fields of a `Description` that say where the model looked."""
        return {"best_regions": self.regions.argmax(dim=-1), "frame_attention": self.frames.exp()}


Weighed = tuple[Scores, AttentionWeights]  # Each region's share, and what the losses read.


class RegionAttention(nn.Module):
    """GVD's attention: one softmax over the regions of all frames. Gives h_attention."""

    def __init__(self, settings: GroundedSettings) -> None:
        super().__init__()
        self.regions = AdditiveScore(settings.graph_width, settings)
        self.project = nn.Linear(settings.graph_width, settings.hidden_width, bias=False)

    def precompute(self, nodes: Nodes, mask: Mask) -> Tensors:
        # Zeroed, so that attention with nothing to attend to gives zeros.
        nodes = nodes.where(mask[..., None], 0).flatten(1, 2)
        keys = self.regions.key(nodes)
        return {"nodes": nodes, "region_keys": keys, "region_penalties": penalties(mask)}

    def forward(self, queries: Queries, memory: Memory) -> tuple[Queries, AttentionWeights]:
        hiding = memory["region_penalties"]
        scores = self.regions(memory["region_keys"], queries).unflatten(2, hiding.shape[2:])
        weights, attention = self._weigh(scores + hiding, queries, memory)
        return self.project(weights.flatten(2) @ memory["nodes"]), attention

    def _weigh(self, scores: Scores, queries: Queries, memory: Memory) -> Weighed:
        regions = scores.flatten(2).log_softmax(dim=2).view_as(scores)
        # No loss reads a frame's share here: it is only shown.
        frames = regions.detach().logsumexp(dim=3)
        # As in GVD, the loss compares regions within the annotated frame. Otherwise the same
        # object in every other frame would count as a wrong answer.
        return regions.exp(), AttentionWeights(scores.log_softmax(dim=3), frames)


class HierarchicalAttention(RegionAttention):
    """α over the frames, times β over the regions of each (Eq. 6 to 8)."""

    def __init__(self, settings: GroundedSettings) -> None:
        super().__init__(settings)
        self.frames = AdditiveScore(settings.graph_width, settings)

    def precompute(self, nodes: Nodes, mask: Mask) -> Tensors:
        memory = super().precompute(nodes, mask)
        counts = mask.sum(dim=2, keepdim=True).clamp_min(1)
        frames = memory["nodes"].view(nodes.shape).sum(dim=2) / counts
        memory["frame_keys"] = self.frames.key(frames)
        memory["frame_penalties"] = penalties(mask.any(dim=2))
        return memory

    def _weigh(self, scores: Scores, queries: Queries, memory: Memory) -> Weighed:
        frames = self.frames(memory["frame_keys"], queries) + memory["frame_penalties"]
        attention = AttentionWeights(scores.log_softmax(dim=3), frames.log_softmax(dim=2))
        return (attention.frames[..., None] + attention.regions).exp(), attention
