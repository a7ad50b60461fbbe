"""Works out each variant's recipe from the chain that it extends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vidgraph.errors import closest
from vidgraph.metrics.scores import CONSTANT, SHUFFLED
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.families import FAMILIES, own_file, stages_read
from vidgraph.settings.fields import SettingError, build, guess_types, merge, plain
from vidgraph.settings.recipe import Recipe

PAPERS = ("dlsg", "hast")


@dataclass(frozen=True)
class Variant:
    paper: str
    recipe: Recipe


def check_name(name: str, place: str, taken: tuple[str, ...]) -> None:
    """Names become folders."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise SettingError(place, f"the name {name!r} may hold only letters, digits and _ . + -")
    if name in taken:
        raise SettingError(place, f"the name {name!r} is reserved. Choose another.")


def resolve_variants(config: DatasetConfig) -> dict[str, Variant]:
    resolved = {paper: Variant(paper, getattr(config, paper)) for paper in PAPERS}
    for paper in PAPERS:
        _check_recipe(resolved[paper].recipe, config, paper)

    def resolve(name: str, chain: tuple[str, ...]) -> Variant:
        if name not in resolved:
            place = f"variants.{name}"
            parent, own = _split(config.variants[name], place)
            if parent not in (*PAPERS, *config.variants):
                hint = closest(parent, [*PAPERS, *config.variants])
                raise SettingError(f"{place}.extends", f"no variant {parent!r}{hint}.")
            if parent in (*chain, name):
                circle = " -> ".join((*chain, name, parent))
                raise SettingError(f"{place}.extends", f"{circle} is a circle. Break it.")
            base = resolve(parent, (*chain, name))
            recipe = build(Recipe, merge(plain(base.recipe), own), place)
            options = guess_types(recipe.model.options)
            recipe = replace(recipe, model=replace(recipe.model, options=options))
            _check_recipe(recipe, config, place)
            resolved[name] = Variant(base.paper, recipe)
        return resolved[name]

    for name in config.variants:
        check_name(name, f"variants.{name}", (*PAPERS, CONSTANT, SHUFFLED))
    return {name: resolve(name, ()) for name in config.variants}


def _split(declared: Any, place: str) -> tuple[str, dict[str, Any]]:
    if not isinstance(declared, Mapping):
        raise SettingError(
            place, "expected settings, such as `{extends: lsg, train: {epochs: 5}}`."
        )
    own = dict(declared)
    known = ("extends", *vars(Recipe()))
    for key in own:
        if key not in known:
            raise SettingError(f"{place}.{key}", f"no such setting{closest(key, known)}.")
    family = str(own.get("family", "dlsg"))
    usual = "hast" if family in FAMILIES and family != "dlsg" else "dlsg"
    return str(own.pop("extends", usual)), own


def _check_recipe(recipe: Recipe, config: DatasetConfig, place: str) -> None:
    file = own_file(recipe.family)
    if file and not file.is_file():
        raise SettingError(f"{place}.family", f"there is no file {file}. Check the path.")
    if not file and recipe.family not in FAMILIES:
        raise SettingError(
            f"{place}.family",
            f"no family {recipe.family!r}{closest(recipe.family, FAMILIES)}. "
            f"Choose from {', '.join(FAMILIES)}, or write file.py:Class.",
        )
    if recipe.critic.enabled and not file and recipe.family != "dlsg":
        raise SettingError(
            f"{place}.critic.enabled", "the validator needs the family `dlsg`. Set it to false."
        )
    graph = recipe.graph
    if graph.initial in stages_read(recipe) and graph.neighbours > config.kept_neighbours:
        raise SettingError(
            f"{place}.graph.neighbours",
            f"graph files keep only {config.kept_neighbours}. Raise `kept_neighbours`.",
        )
