"""The model families by name, and their recipes. Planning asks here, so it needs no torch."""

import ast
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields, is_dataclass, make_dataclass, replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

from vidgraph.errors import closest
from vidgraph.graphs import GRAPHS
from vidgraph.models.baselines import GvdRecipe, GvdSettings, TemporalRecipe, TransformerRecipe
from vidgraph.models.dlsg import DlsgRecipe, DlsgSettings
from vidgraph.models.hast import HastRecipe, HastSettings, stores_of
from vidgraph.models.settings import TEMPORAL, BaseRecipe, FamilySpec
from vidgraph.settings.fields import SettingError, build, guess_types, setting

FAMILIES: dict[str, FamilySpec] = {
    "dlsg": resolve_name("vidgraph.models.dlsg:SPEC"),
    "hast": resolve_name("vidgraph.models.hast:SPEC"),
    "zhou-gvd": resolve_name("vidgraph.models.baselines:ZHOU_GVD"),
    "temporal-attention": resolve_name("vidgraph.models.baselines:TEMPORAL_ATTENTION"),
    "masked-transformer": resolve_name("vidgraph.models.baselines:MASKED_TRANSFORMER"),
    "vlm": resolve_name("vidgraph.models.vlm:LORA"),
    "vlm-zero-shot": resolve_name("vidgraph.models.vlm:ZERO_SHOT"),
}
GRAPH_STORES = tuple(GRAPHS)
STORES = (*TEMPORAL, "regions", *GRAPH_STORES)


@dataclass(frozen=True)
class ModelSettings(GvdSettings, HastSettings, DlsgSettings):
    options: dict[str, Any] = setting(dict, "Free settings, for a model class of your own.")


@dataclass(frozen=True)
class Recipe(HastRecipe, DlsgRecipe, GvdRecipe, TemporalRecipe, TransformerRecipe):
    """The whole recipe, which a user's own class gets. The defaults are D-LSG's on MSVD."""

    model: ModelSettings = setting(ModelSettings, "The network.")


def own_file(family: str) -> Path | None:
    """The file of a family that is written as `file.py:Class`."""
    file = family.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def family_of(recipe: BaseRecipe, file: Path | None = None) -> FamilySpec:
    """`file` is a model folder's copy of the file of a user's own class."""
    if (file := file or own_file(recipe.family)) is None:
        return _built_in(recipe.family)
    declared = _class_attributes(file, recipe.family.rpartition(":")[2])
    grounds = getattr(declared.get("grounds"), "value", None) is True
    stores = _declared_stores(file, declared["reads"]) if "reads" in declared else ()
    return FamilySpec(Recipe, recipe.family, lambda own: stores or stores_of(own), grounds=grounds)


def stages_read(recipe: BaseRecipe, file: Path | None = None) -> tuple[str, ...]:
    """The stores that a model's batches come from."""
    return family_of(recipe, file).reads(recipe)


def build_recipe(values: Mapping[str, Any], place: str = "") -> Any:
    """The recipe of the family that `values` name. Settings that it ignores are checked and left
    out, so a variant must extend its parent's `values`, and not the recipe built from them."""
    family = build(BaseRecipe, _held(BaseRecipe, values, ("train", "decode")), place).family
    prefix = f"{place}." if place else ""
    spec = FamilySpec(Recipe, family, stores_of) if own_file(family) else _built_in(family, prefix)
    whole = build(all_settings(spec.settings), values, place)
    unused = tuple(name for name, used in spec.uses(whole).items() if not used)
    recipe: Any = build(spec.settings, _held(spec.settings, values, unused), place)
    if own_file(family):
        options = guess_types(recipe.model.options)
        return replace(recipe, model=replace(recipe.model, options=options))
    if whole.critic.enabled and not hasattr(recipe, "critic"):
        able = [f"`{name}`" for name in FAMILIES if hasattr(FAMILIES[name].settings(), "critic")]
        raise SettingError(
            f"{prefix}critic.enabled",
            f"the validator needs the family {' or '.join(able)}. Set it to false.",
        )
    return recipe


def all_settings(*preferred: type) -> Any:
    """A dataclass with every key that a recipe may be given, under any family."""
    return _joined((Recipe, *(spec.settings for spec in FAMILIES.values()), *preferred))


def _built_in(family: str, prefix: str = "") -> FamilySpec:
    if family not in FAMILIES:
        raise SettingError(
            f"{prefix}family",
            f"no family {family!r}{closest(family, FAMILIES)}. "
            f"Choose from {', '.join(FAMILIES)}, or write file.py:Class.",
        )
    return FAMILIES[family]


@cache
def _joined(sections: tuple[Any, ...]) -> Any:
    """Where several declare one setting, the last counts."""
    found: dict[str, Any] = {}
    for section in sections:
        kinds = get_type_hints(section)
        for one in fields(section):
            kind, own = kinds[one.name], copy(one)
            if one.name in found and is_dataclass(found[one.name][1]):
                kind = own.default_factory = _joined((found[one.name][1], kind))
            found[one.name] = (one.name, kind, own)
    return make_dataclass(sections[0].__name__, found.values(), frozen=True)


def _held(section: Any, values: Any, less: tuple[str, ...] = (), prefix: str = "") -> Any:
    """Those of `values` for which `section` has a setting."""
    if not (is_dataclass(section) and isinstance(values, Mapping)):
        return values
    return {
        name: _held(kind, values[name], less, f"{prefix}{name}.")
        for name, kind in get_type_hints(section).items()
        if name in values and prefix + name not in less
    }


def _class_attributes(file: Path, name: str) -> dict[str, ast.expr]:
    """With those of its bases in the same file. The file is not run, since it imports torch."""
    try:
        tree = ast.parse(file.read_bytes())
    except OSError as error:
        raise SettingError("family", f"there is no file {file}. Check the path.") from error
    except (SyntaxError, ValueError) as error:
        raise SettingError("family", f"{file} is not valid Python: {error}. Correct it.") from error
    classes: dict[str, dict[str, ast.expr]] = {}
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            inherited = [classes.get(ast.unparse(base), {}) for base in reversed(node.bases)]
            found = {key: value for base in inherited for key, value in base.items()}
            for line in node.body:
                if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
                    targets = line.targets if isinstance(line, ast.Assign) else [line.target]
                    found |= dict.fromkeys(map(ast.unparse, targets), line.value)
            classes[node.name] = found
    return classes.get(name, {})


def _declared_stores(file: Path, node: ast.expr) -> tuple[str, ...]:
    place = f"{file}, line {node.lineno}: `reads`"
    items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    names = [item.value for item in items if isinstance(item, ast.Constant)]
    if len(names) < len(items):
        raise SettingError(
            "family",
            f"{place} is looked up without running the file, so it must be a literal. "
            'Write it out, as in reads = ("appearance", "motion").',
        )
    unknown = [f" {name!r}{closest(str(name), STORES)}" for name in names if name not in STORES]
    if unknown or not names:
        raise SettingError(
            "family",
            f"{place} names no store{''.join(unknown[:1])}. Choose from {', '.join(STORES)}.",
        )
    if set(names) & set(GRAPHS):
        names.append("regions")  # A graph is made from them, and its edges index them.
    return tuple(store for store in STORES if store in names)
