"""Works out each variant's recipe from the chain that it extends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vidgraph.errors import closest
from vidgraph.metrics.scores import CONSTANT, SHUFFLED
from vidgraph.models.families import FAMILIES, all_settings, build_recipe
from vidgraph.models.recipe import Recipe
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.fields import SettingError, merge, plain
from vidgraph.training.objectives import check_recipe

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
    values = {paper: plain(getattr(config, paper)) for paper in PAPERS}

    def recipe_of(name: str, place: str) -> Recipe:
        return check_recipe(build_recipe(values[name], place), place, config.kept_neighbours)

    resolved = {paper: Variant(paper, recipe_of(paper, paper)) for paper in PAPERS}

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
            values[name] = merge(values[parent], own)
            resolved[name] = Variant(base.paper, recipe_of(name, place))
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
    known = ("extends", *vars(all_settings()()))
    for key in own:
        if key not in known:
            raise SettingError(f"{place}.{key}", f"no such setting{closest(key, known)}.")
    family = str(own.get("family", "dlsg"))
    usual = "hast" if family in FAMILIES and family != "dlsg" else "dlsg"
    return str(own.pop("extends", usual)), own
