"""GVD (Zhou et al., CVPR 2019): self-attention among all regions, then one attention over them."""

from vidgraph.graphs.band import Mask, Nodes
from vidgraph.models.baselines import GvdRecipe
from vidgraph.models.baselines.transformer import Encoder
from vidgraph.models.hast.attention import RegionAttention
from vidgraph.models.hast.model import GroundedCaptioner
from vidgraph.models.interface import Clips, Sizes
from vidgraph.models.search import Tensors


class ZhouGVD(GroundedCaptioner):
    def __init__(self, recipe: GvdRecipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, RegionAttention(recipe.model))
        self.encoder = Encoder(recipe.model.graph_width, recipe.model)

    def relate(self, nodes: Nodes, mask: Mask, clips: Clips, insights: Tensors | None) -> Nodes:
        return self.encoder(nodes.flatten(1, 2), mask.flatten(1)).view(nodes.shape)
