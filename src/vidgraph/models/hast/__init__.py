"""HAST's settings, and what it reads. Planning imports this, so it needs no torch."""

from dataclasses import dataclass
from typing import Literal

from vidgraph.models.costs import ModelCost, Workload, word_model_cost
from vidgraph.models.settings import TEMPORAL, FamilySpec, LstmSettings, NodeSettings, WordRecipe
from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class TopDownSettings(LstmSettings):
    temporal_layers: int = setting(2, "HAST and its baselines: layers of the BiLSTM.", 1)


@dataclass(frozen=True)
class GroundedSettings(NodeSettings, TopDownSettings):
    position_width: int = setting(300, "HAST: width of a region's position (Eq. 1).", 1)


@dataclass(frozen=True)
class HastSettings(GroundedSettings):
    hierarchy: bool = setting(True, "HAST: attend to frames, then to regions (Eq. 6 to 8).")


@dataclass(frozen=True)
class GraphSettings:
    initial: Literal["knn", "relation"] | None = setting(None, "HAST's initial graph, if any.")
    neighbours: int = setting(10, "p: neighbours of a node in the initial graph.", 1)
    refine: bool = setting(True, "Learn the implicit graph (Eq. 2 to 4).")
    heads: int = setting(5, "Similarity heads: m in Eq. 2.", 1)
    threshold: float = setting(0.4, "Edge threshold: ε in Eq. 3.", 0, 1)
    initial_weight: float = setting(0.8, "The initial graph's share: λ in Eq. 4.", 0, 1)
    layers: int = setting(3, "Layers of the GCN (Eq. 5).", 0)


@dataclass(frozen=True)
class RegionLossSettings:
    region_attention: float = setting(0.04, "λ_a in HAST's Eq. 10: the loss on β.", 0)
    classification: float = setting(0.5, "λ_c: the loss on the regions' classes.", 0)


@dataclass(frozen=True)
class LossSettings(RegionLossSettings):
    frame_attention: float = setting(0.08, "λ_b: the loss on α.", 0)


@dataclass(frozen=True)
class HastRecipe(WordRecipe):
    model: HastSettings = setting(HastSettings, "The network.")
    graph: GraphSettings = setting(GraphSettings, "HAST's graph.")
    loss: LossSettings = setting(LossSettings, "The grounding losses.")


def stores_of(recipe: HastRecipe) -> tuple[str, ...]:
    return (*TEMPORAL, "regions", *filter(None, [recipe.graph.initial]))


def _uses(recipe: HastRecipe) -> dict[str, object]:
    graph = recipe.graph
    return {
        "graph.neighbours": graph.initial,
        "graph.heads": graph.refine,
        "graph.threshold": graph.refine,
        "graph.initial_weight": graph.initial and graph.refine,
        "loss.frame_attention": recipe.model.hierarchy,
    }


def cost_of(recipe: HastRecipe, load: Workload, critic: int = 0) -> ModelCost:
    model = recipe.model
    return word_model_cost(load, model.hidden_width, model.graph_width, recipe.graph.layers, critic)


SPEC = FamilySpec(
    HastRecipe, "vidgraph.models.hast.model:HAST", stores_of, grounds=True, uses=_uses, cost=cost_of
)
