"""The whole recipe, which a user's own class gets. The defaults are D-LSG's on MSVD."""

from dataclasses import dataclass
from typing import Any

from vidgraph.models.baselines import GvdRecipe, GvdSettings, TemporalRecipe, TransformerRecipe
from vidgraph.models.dlsg import DlsgRecipe, DlsgSettings
from vidgraph.models.hast import HastRecipe, HastSettings
from vidgraph.settings.fields import setting


@dataclass(frozen=True)
class ModelSettings(GvdSettings, HastSettings, DlsgSettings):
    options: dict[str, Any] = setting(dict, "Free settings, for a model class of your own.")


@dataclass(frozen=True)
class Recipe(HastRecipe, DlsgRecipe, GvdRecipe, TemporalRecipe, TransformerRecipe):
    model: ModelSettings = setting(ModelSettings, "The network.")
