"""HAST-Graph2Seq (Shen et al., IJCAI 2020). docs/readings-hast.md says how we read it."""

from torch import nn

from vidgraph.models.hast.attention import HierarchicalAttention, RegionAttention
from vidgraph.models.hast.bands import Mask, Nodes
from vidgraph.models.hast.graph import GraphConvolution, RefinedGraph
from vidgraph.models.hast.grounded import GroundedCaptioner
from vidgraph.models.interface import Clips, Sizes
from vidgraph.models.recipe import Recipe
from vidgraph.models.search import Tensors


class HAST(GroundedCaptioner):
    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        model, graph = recipe.model, recipe.graph
        attention = HierarchicalAttention(model) if model.hierarchy else RegionAttention(model)
        super().__init__(recipe, sizes, attention)
        self.graph = RefinedGraph(model.graph_width, graph) if graph.layers else None
        self.convolutions = nn.ModuleList(
            GraphConvolution(model.graph_width, model.dropout) for _ in range(graph.layers)
        )

    def relate(self, nodes: Nodes, mask: Mask, clips: Clips, insights: Tensors | None) -> Nodes:
        if self.graph is None:
            return nodes
        graph = self.graph(nodes, mask, clips.neighbours)
        if insights is not None:
            insights["initial_graph"] = self.graph.before_refinement(mask, clips.neighbours)
            insights["refined_graph"] = graph
        for convolution in self.convolutions:
            nodes = convolution(graph, nodes)
        return nodes
