"""The settings of HAST's three baselines, and what they read. It needs no torch."""

from dataclasses import dataclass

from vidgraph.models.hast import GroundedSettings, RegionLossSettings, TopDownSettings
from vidgraph.models.settings import TEMPORAL, FamilySpec, NetworkSettings, WordRecipe
from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class TransformerSettings(NetworkSettings):
    transformer_layers: int = setting(2, "Layers of `zhou-gvd` and `masked-transformer`.", 1)
    transformer_heads: int = setting(6, "Their attention heads.", 1)
    transformer_dropout: float = setting(0.2, "Dropout rate inside their layers.", 0, 0.95)


@dataclass(frozen=True)
class GvdSettings(TransformerSettings, GroundedSettings):
    pass


@dataclass(frozen=True)
class GvdRecipe(WordRecipe):
    model: GvdSettings = setting(GvdSettings, "The network.")
    loss: RegionLossSettings = setting(RegionLossSettings, "The grounding losses.")


@dataclass(frozen=True)
class TemporalRecipe(WordRecipe):
    model: TopDownSettings = setting(TopDownSettings, "The network.")


@dataclass(frozen=True)
class TransformerRecipe(WordRecipe):
    model: TransformerSettings = setting(TransformerSettings, "The network.")


ZHOU_GVD = FamilySpec(
    GvdRecipe, f"{__name__}.model:ZhouGVD", lambda _: (*TEMPORAL, "regions"), grounds=True
)
TEMPORAL_ATTENTION = FamilySpec(
    TemporalRecipe, f"{__name__}.model:TemporalAttention", lambda _: TEMPORAL
)
MASKED_TRANSFORMER = FamilySpec(
    TransformerRecipe, f"{__name__}.model:MaskedTransformer", lambda _: TEMPORAL
)
