"""The papers, and each variant's recipe, worked out from the chain that it extends."""

import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

from vidgraph.errors import closest
from vidgraph.metrics.scores import CONSTANT, SHUFFLED
from vidgraph.models.dlsg import EQUATIONS
from vidgraph.models.families import FAMILIES, all_settings, build_recipe
from vidgraph.project.sweeps import Point
from vidgraph.settings.config import DatasetConfig
from vidgraph.settings.fields import SettingError, build, check_keys, merge
from vidgraph.settings.yaml_file import read_yaml
from vidgraph.training.objectives import check_recipe

PAPERS_FILE = Path(__file__).with_name("papers.yaml")


@dataclass(frozen=True)
class Paper:
    title: str
    full_model: str  # The variant that its others are compared with.
    recipe: dict[str, Any] = field(default_factory=dict)
    variants: dict[str, Any] = field(default_factory=dict)
    default: bool = False  # Whether it trains when the config names no `papers`.
    scored_on_boxes: bool = False
    published: bool = True  # Whether its variants, but for the optional ones, are a paper's rows.
    optional: tuple[str, ...] = ()  # Its variants that train only when a config names them.


@dataclass(frozen=True)
class Variant:
    paper: str
    recipe: Any  # Of its family's own class.
    written: dict[str, Any] = field(compare=False)  # With what its family ignores.


@cache
def papers() -> dict[str, Paper]:
    return build(dict[str, Paper], read_yaml(PAPERS_FILE).values)


def paper_defaults(declared: Any = None) -> dict[str, Any]:
    """Returns the papers as the settings that every config overrides, less the built-in variants
    that the config's `declared` variants replace."""
    variants = {
        name: built_in
        for key, paper in papers().items()
        for name, built_in in paper.variants.items()
        if not _replaces(declared if isinstance(declared, Mapping) else {}, name, key)
    }
    return {
        "papers": [name for name, paper in papers().items() if paper.default],
        "variants": variants,
        **{name: paper.recipe for name, paper in papers().items()},
    }


def _replaces(declared: Mapping[str, Any], name: str, key: str) -> bool:
    """Returns whether a config defines a variant of its own by a name of the paper `key`.

    Only the rows of published tables are reserved: a config can change those, but not replace them.
    """
    given, paper = declared.get(name), papers()[key]
    if not (isinstance(given, Mapping) and {"extends", "family"} & given.keys()):
        return False
    if paper.published:
        return name in paper.optional
    parent, others = given.get("extends"), {k: v for k, v in declared.items() if k != name}
    return parent not in (key, *paper.variants) or _replaces(others, str(parent), key)


def check_name(name: str, place: str, taken: tuple[str, ...]) -> None:
    """Names become folders."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
        raise SettingError(place, f"the name {name!r} may hold only letters, digits and _ . + -")
    if name in taken:
        raise SettingError(place, f"the name {name!r} is reserved. Choose another.")


def resolve_variants(
    config: DatasetConfig, written: Mapping[str, Any], points: Mapping[str, Point]
) -> dict[str, Variant]:
    """A variant inherits what was written, even settings that its parent's family ignores."""
    resolved: dict[str, Variant] = {}
    built_in = paper_defaults()["variants"]
    declared = [name for name, given in config.variants.items() if given != built_in.get(name)]

    def add(name: str, paper: str, given: dict[str, Any], place: str) -> None:
        if (family := str(given.get("family")).lower()) in FAMILIES:
            given = given | {"family": family}
        if family == "dlsg" and paper != "dlsg":  # Another paper's recipe lacks these.
            model = resolved["dlsg"].written["model"]
            given = merge({"model": {k: model[k] for k in EQUATIONS if k in model}}, given)
        recipe = check_recipe(build_recipe(given, place), place, config.kept_neighbours)
        resolved[name] = Variant(paper, recipe, given)

    def resolve(name: str, chain: tuple[str, ...]) -> Variant:
        if name not in resolved:
            place = f"variants.{name}"
            parent, own = _split(config.variants[name], place)
            if parent not in (known := [*papers(), *config.variants]):
                hint = closest(parent, known)
                raise SettingError(f"{place}.extends", f"no variant {parent!r}{hint}.")
            if parent in (*chain, name):
                circle = " -> ".join((*chain, name, parent))
                raise SettingError(
                    f"{place}.extends", f"{circle} is a cycle. Remove one of its links."
                )
            base = resolve(parent, (*chain, name))
            add(name, base.paper, merge(base.written, own), place)
        return resolved[name]

    for paper in papers():
        add(paper, paper, build(dict[str, Any], written[paper], paper), paper)
    for name in config.variants:
        check_name(name, f"variants.{name}", (*papers(), CONSTANT, SHUFFLED))
    # An optional variant that nobody asked for must not stop a config that doesn't suit it.
    unasked = {name for paper in papers().values() for name in paper.optional}
    unasked -= {*(config.run or ()), *config.also_run, *declared}
    for name in config.variants:
        with suppress(SettingError) if name in unasked else nullcontext():
            resolve(name, ())
    for name, (parent, own) in points.items():
        base = resolve(parent, ())
        add(name, base.paper, merge(base.written, own), f"sweep.{parent}")
    return {name: resolved[name] for name in (*config.variants, *points) if name in resolved}


def check_continued(name: str, variants: Mapping[str, Variant]) -> None:
    """Follows `train.continues` back to a variant that starts afresh."""
    chain = [name]
    while parent := variants[chain[-1]].recipe.train.continues:
        place, own = f"variants.{chain[-1]}.train.continues", variants[chain[-1]].recipe
        if parent not in variants:
            raise SettingError(place, f"no variant {parent!r}{closest(parent, variants)}.")
        if parent in chain:
            raise SettingError(
                place, f"{' -> '.join([*chain, parent])} is a cycle. Remove one of its links."
            )
        if variants[parent].recipe.family != own.family:
            raise SettingError(
                place, f"{parent} is not of the family `{own.family}`. Name one that is."
            )
        chain.append(parent)


def _split(declared: Any, place: str) -> tuple[str, dict[str, Any]]:
    """What a variant extends, and its own settings."""
    if not isinstance(declared, Mapping):
        example = f"{{extends: {_paper_of(None)}, train: {{epochs: 5}}}}"
        raise SettingError(place, f"expected settings, such as `{example}`.")
    check_keys(own := dict(declared), ["extends", *(f.name for f in fields(all_settings()))], place)
    usual = _paper_of(str(own.get("family")).lower())
    return build(str, own.pop("extends", usual), f"{place}.extends"), own


def _paper_of(family: str | None) -> str:
    """The first paper that uses a family, or else the first of all."""
    for name, paper in papers().items():
        if family in (recipe.get("family") for recipe in (paper.recipe, *paper.variants.values())):
            return name
    return next(iter(papers()))
