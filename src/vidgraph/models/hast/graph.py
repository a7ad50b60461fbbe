"""HAST's refined graph and its convolutions (Eq. 2 to 5). No (F·N)² matrix is ever built."""

import math

import torch
from jaxtyping import Int
from torch import Tensor, nn
from torch.nn import functional

from vidgraph.errors import VidgraphError
from vidgraph.graphs import band as bands
from vidgraph.graphs.band import Band, Mask, Nodes
from vidgraph.models.hast import GraphSettings

Neighbours = Int[Tensor, "clip frame region p"]


class WeightedCosine(nn.Module):
    """The mean over heads of cos(w ⊙ r_i, w ⊙ r_j), within the band (Eq. 2)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        # Heads that start equal get equal gradients, and so stay equal.
        self.weights = nn.Parameter(torch.rand(heads, width))

    def forward(self, nodes: Nodes) -> Band:
        # Cosines ignore length, and products of unit vectors can't overflow half precision.
        nodes = functional.normalize(nodes.to(self.weights.dtype), dim=3, eps=1e-6)
        products = bands.weighted_products(nodes, self.weights.square()).flatten(0, 1)
        # Their diagonal holds |w ⊙ r|².
        squares = products.diagonal(nodes.shape[2], dim1=2, dim2=3).to(nodes.dtype)
        scales = squares.clamp_min(1e-12).rsqrt()
        cosines = products * scales[..., None] * bands.columns(scales)
        return cosines.unflatten(0, (len(self.weights), -1)).mean(dim=0)


class RefinedGraph(nn.Module):
    """The initial graph fused with the learned one, normalised and undirected (Eq. 2 to 4)."""

    def __init__(self, width: int, settings: GraphSettings) -> None:
        super().__init__()
        if settings.initial is None and not settings.refine:
            raise VidgraphError(
                "With no `graph.initial` and `graph.refine: false`, HAST's graph has no edges. "
                "Turn one of them on, or set `graph.layers: 0` to go without a graph."
            )
        self.settings = settings
        self.similarity = WeightedCosine(width, settings.heads) if settings.refine else None

    def forward(self, nodes: Nodes, mask: Mask, neighbours: Neighbours | None) -> Band:
        if self.similarity is None:
            return _undirected(self._initial(mask, neighbours, nodes.dtype))
        cosines = self.similarity(nodes)
        kept = (cosines > self.settings.threshold) & mask[..., None] & bands.columns(mask)
        fused = bands.normalised(cosines * kept)
        if self.settings.initial is not None:
            initial = self._initial(mask, neighbours, fused.dtype)
            fused = torch.lerp(fused, initial, self.settings.initial_weight)
        return _undirected(fused)

    def before_refinement(self, mask: Mask, neighbours: Neighbours | None) -> Band:
        """The graph that `graph.refine: false` would use: all zeros without an initial one."""
        if self.settings.initial is None:
            return torch.zeros(*mask.shape, 3 * mask.shape[2], device=mask.device)
        return _undirected(self._initial(mask, neighbours, torch.float32))

    def _initial(self, mask: Mask, neighbours: Neighbours | None, dtype: torch.dtype) -> Band:
        if neighbours is None:
            raise ValueError(f"`graph.initial: {self.settings.initial}` needs Clips.neighbours.")
        edges = bands.from_neighbours(neighbours, mask)
        return bands.normalised(edges.to(torch.promote_types(dtype, torch.float32)))


def _undirected(band: Band) -> Band:
    return (band + bands.transposed(band)) / 2


class GraphConvolution(nn.Module):
    """A residual layer (Eq. 5), with the dropout and layer norm that the equation omits."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        # torch's default start makes a message well under half as large as the node that it
        # joins, so a node stays recognisable after several layers over dense neighbourhoods.
        self.weight = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, graph: Band, nodes: Nodes) -> Nodes:
        messages = bands.product(graph, self.weight(nodes)).relu()
        return self.norm((self.dropout(messages) + nodes) / math.sqrt(2))
