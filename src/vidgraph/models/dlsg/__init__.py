"""D-LSG's settings, and what it reads. Planning imports this, so it needs no torch."""

from dataclasses import dataclass

from vidgraph.models.costs import ModelCost, Workload, word_model_cost
from vidgraph.models.settings import TEMPORAL, FamilySpec, LstmSettings, NodeSettings, WordRecipe
from vidgraph.settings.fields import setting

# The settings that choose the form of the equations, and so belong to a model's weights.
EQUATIONS = ("normalise_regions", "scale_aggregation", "standardise_features")


@dataclass(frozen=True)
class DlsgSettings(NodeSettings, LstmSettings):
    conditional_graph: bool = setting(True, "D-LSG: pass regions to the frames (Eq. 3).")
    latent_aggregation: bool = setting(True, "D-LSG: pool frames into visual words (Eq. 4).")
    visual_words: int = setting(8, "D-LSG: K, the number of visual words.", 1)
    # A stored model without these has the values below. papers.yaml has those of a new one.
    normalise_regions: bool = setting(False, "D-LSG: layer norm on the regions, before Eq. 3.")
    scale_aggregation: bool = setting(True, "D-LSG: divide the logits of Eq. 4 by √D_g.")
    standardise_features: bool = setting(
        False, "D-LSG: standardise the features, with dropout on appearance and motion."
    )


@dataclass(frozen=True)
class CriticSettings:
    enabled: bool = setting(False, "Train with D-LSG's validator (Algorithm 1).")
    width: int = setting(512, "Width of its 1D CNN.", 1)
    blocks: int = setting(1, "Residual blocks of its 1D CNN.", 1)
    selected_words: int = setting(3, "K′ in Eq. 7; at most K are taken.", 1)
    steps: int = setting(5, "Critic steps per generator step.", 1)
    penalty: float = setting(10.0, "Gradient penalty: λ in Eq. 10.", 0)
    weight: float = setting(0.01, "Weight of its loss: β in Eq. 11.", 0)
    first_rate: float = setting(2e-4, "Its learning rate at the first step.", 0)
    last_rate: float = setting(8e-4, "Its learning rate at the last step.", 0)

    def multiply_adds(self, vocabulary: int) -> int:
        """Estimate its work for each word of a generator step."""
        return self.steps * self.width * (vocabulary + 40 * self.width) if self.enabled else 0


@dataclass(frozen=True)
class DlsgRecipe(WordRecipe):
    model: DlsgSettings = setting(DlsgSettings, "The network.")
    critic: CriticSettings = setting(CriticSettings, "D-LSG's validator.")


def _reads(recipe: DlsgRecipe) -> tuple[str, ...]:
    return (*TEMPORAL, "regions") if recipe.model.conditional_graph else TEMPORAL


def _uses(recipe: DlsgRecipe) -> dict[str, object]:
    return {
        "critic": recipe.critic.enabled,
        "model.visual_words": recipe.model.latent_aggregation,
        "model.scale_aggregation": recipe.model.latent_aggregation,
        "model.mask_weak_regions": recipe.model.conditional_graph,
        "model.normalise_regions": recipe.model.conditional_graph,
    }


def _cost(recipe: DlsgRecipe, load: Workload) -> ModelCost:
    model, critic = recipe.model, recipe.critic.multiply_adds(load.vocabulary)
    return word_model_cost(load, model.hidden_width, model.graph_width, critic=critic)


SPEC = FamilySpec(DlsgRecipe, "vidgraph.models.dlsg.model:DLSG", _reads, uses=_uses, cost=_cost)
