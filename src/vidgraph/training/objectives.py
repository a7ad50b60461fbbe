"""The objectives by name, and whether a recipe can be trained. It needs no torch."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from vidgraph.cache.keys import non_defaults
from vidgraph.corpus.types import Corpus
from vidgraph.graphs import GRAPHS
from vidgraph.models.dlsg import DlsgRecipe
from vidgraph.models.families import stages_read
from vidgraph.models.hast import HastRecipe
from vidgraph.models.settings import AnyRecipe, BaseRecipe, TrainSettings
from vidgraph.settings.config import ComputeSettings
from vidgraph.settings.fields import SettingError, build, choose, setting

if TYPE_CHECKING:
    import torch

    from vidgraph.models.base import TextCaptioner
    from vidgraph.training.supervised import Objective


@dataclass(frozen=True)
class ObjectiveSettings:
    """What `train.options` may hold. An objective with settings has a subclass."""


@dataclass(frozen=True)
class SelfCriticalSettings(ObjectiveSettings):
    samples: int = setting(5, "Captions sampled per clip.", 2)


@dataclass(frozen=True)
class ObjectiveSpec:
    objective: str  # Its subclass of Objective, as "module:Class".
    version: int = 1  # Bump it when the same settings and data give other weights.
    settings: type[ObjectiveSettings] = ObjectiveSettings


OBJECTIVES: dict[str, ObjectiveSpec] = {
    "likelihood": ObjectiveSpec("vidgraph.training.supervised:Objective"),
    "adversarial": ObjectiveSpec("vidgraph.training.adversarial:AdversarialObjective"),
    "self-critical": ObjectiveSpec(
        "vidgraph.training.self_critical:SelfCritical", settings=SelfCriticalSettings
    ),
}


def objective_of(recipe: BaseRecipe) -> ObjectiveSpec:
    """Return the objective that `train.objective` names, or that D-LSG's critic implies."""
    name = choose(recipe.train.objective, OBJECTIVES, "train.objective")
    if isinstance(recipe, DlsgRecipe) and recipe.critic.enabled:
        if name not in (TrainSettings.objective, "adversarial"):
            raise SettingError("critic.enabled", f"`train.objective` is {name}. Set this to false.")
        return OBJECTIVES["adversarial"]
    if name == "adversarial":
        raise SettingError("train.objective", f"{name} needs `critic.enabled`. Set that to true.")
    return OBJECTIVES[name]


def objective_settings(recipe: BaseRecipe) -> ObjectiveSettings:
    return build(objective_of(recipe).settings, recipe.train.options, "train.options")


def build_objective(
    model: "TextCaptioner",
    device: "torch.device",
    total_steps: int,
    compute: ComputeSettings,
    corpus: Corpus | None = None,
) -> "Objective":
    """Build the recipe's objective. If processes are joined in a group, all must call this."""
    kind: type[Objective] = resolve_name(objective_of(model.recipe).objective)
    return kind(model, device, total_steps, compute, corpus, objective_settings(model.recipe))


def check_recipe(recipe: AnyRecipe, place: str, kept_neighbours: int) -> AnyRecipe:
    """Refuses what can't be trained. In the recipe returned, `train.options` are typed, and
    those at their defaults are left out, so that they add nothing to a training's key."""
    try:
        stages, settings = stages_read(recipe), objective_settings(recipe)
    except SettingError as error:
        raise SettingError(f"{place}.{error.place}", error.problem) from error
    neighbours = recipe.graph.neighbours if isinstance(recipe, HastRecipe) else 0
    if set(stages) & set(GRAPHS) and neighbours > kept_neighbours:
        raise SettingError(
            f"{place}.graph.neighbours",
            f"graph files keep only {kept_neighbours}. Raise `kept_neighbours`.",
        )
    return replace(recipe, train=replace(recipe.train, options=non_defaults(settings)))
