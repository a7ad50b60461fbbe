"""The config's JSON schema and its reference page, both made from the settings themselves.

`python -m tools.reference` rewrites the two files in a clone.
"""

import json
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from vidgraph.bundle import BUNDLE
from vidgraph.io.files import write_text
from vidgraph.models.families import FAMILIES, all_settings
from vidgraph.models.settings import FamilySpec
from vidgraph.project.load import choices
from vidgraph.project.variants import Paper, paper_defaults, papers
from vidgraph.settings.config import Config
from vidgraph.settings.fields import build, to_json
from vidgraph.settings.served import ServedSettings
from vidgraph.training.objectives import OBJECTIVES

SCHEMA_FILE = BUNDLE / "workflow" / "schemas" / "config.schema.json"
PAGE_FILE = BUNDLE / "docs" / "reference" / "configuration.md"
MARK = "<!-- The rest is generated: python -m tools.reference -->\n"
_RECIPE = "#/$defs/recipe"
_SCHEDULED_SAMPLING = {"train.teacher_floor", "train.teacher_pace"}
_RECIPE_INTRODUCTION = """\
These settings go under {papers}, or under a variant. The columns give each one's
defaults. A family ignores the settings that it doesn't read, and `vlm-zero-shot` is never trained.
Your own model class gets all of them."""


def schema() -> dict[str, Any]:
    config, recipe = _schema_of(Config), _schema_of(all_settings())
    for place, names in choices().items():
        setting = _at(config, place)
        setting.get("items", setting)["enum"] = names
    _at(config, "papers")["default"] = paper_defaults()["papers"]
    frames = _at(config, "sampling.frames")
    frames["anyOf"] = [{"type": frames.pop("type")}, {"const": "auto"}]
    _at(recipe, "train.objective")["enum"] = list(OBJECTIVES)
    _at(recipe, "family")["anyOf"] = [{"enum": list(FAMILIES)}, {"pattern": r"\.py:"}]
    defaults = [to_json(build(all_settings(), paper.recipe)) for paper in papers().values()]
    for place, node in _settings(recipe):  # An editor fills in a default under any paper.
        if any(_value(own, place) != node.get("default") for own in defaults):
            node.pop("default", None)
    variant = {key: {"$ref": f"{_RECIPE}/properties/{key}"} for key in recipe["properties"]}
    extends = {"type": "string", "examples": [*papers(), *paper_defaults()["variants"]]}
    outside = {
        "predictions": {"type": ["string", "array"]},
        **_schema_of(ServedSettings)["properties"],
    }
    _at(config, "variants")["additionalProperties"] = recipe | {
        "properties": {"extends": extends, **outside, **variant}
    }
    for name, paper in papers().items():
        meaning = f"{paper.title}: the recipe that its variants start from."
        config["properties"][name] = {"description": meaning, "$ref": _RECIPE}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "vidgraph's config.yaml",
        **config,
        "$defs": {"recipe": recipe},
    }


def _schema_of(section: Any) -> dict[str, Any]:
    """With each section written out in its place, and no class's name or docstring."""
    whole = TypeAdapter(list[section], config={"extra": "forbid"}).json_schema()

    def inlined(node: dict[str, Any]) -> dict[str, Any]:
        if reference := node.get("$ref"):
            found = whole["$defs"][reference.rpartition("/")[2]]
            settings = {key: inlined(inner) for key, inner in found["properties"].items()}
            node = node | {"type": "object", "additionalProperties": False, "properties": settings}
        return {key: value for key, value in node.items() if key not in ("$ref", "title")}

    return inlined(whole["items"])


def _at(section: dict[str, Any], place: str) -> dict[str, Any]:
    return reduce(lambda node, key: node["properties"][key], place.split("."), section)


def _value(recipe: dict[str, Any], place: str) -> Any:
    return reduce(dict.__getitem__, place.split("."), recipe)


def _settings(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for key, node in section.get("properties", {}).items():
        yield prefix + key, node
        yield from _settings(node, f"{prefix}{key}.")


def _row(place: str, node: dict[str, Any], *cells: str) -> str:
    meaning = node["description"]
    names = node.get("anyOf", [node.get("items", node)])[0].get("enum", ())
    if not all(f"`{name}`" in meaning for name in names):
        meaning += f" Choices: {', '.join(f'`{name}`' for name in names)}."
    if "properties" in node:
        return f"| **{place}** |{'  |' * len(cells)} {meaning} |"
    return f"| `{place}` | {' | '.join(cells)} | {meaning} |"


def _shown(value: Any) -> str:
    return "" if value in (None, {}) else "`" + json.dumps(value).replace('"', "") + "`"


def _settings_read(spec: FamilySpec[Any]) -> set[str]:
    """Return the keys that a family reads. All families declare the same training settings."""
    places = {place for place, _ in _settings(_schema_of(spec.settings))}
    if spec.pretrained:
        places -= _SCHEDULED_SAMPLING
    return places


def _families_of(paper: Paper) -> set[str]:
    recipes = [paper.recipe, *paper.variants.values()]
    return {recipe["family"] for recipe in recipes if "family" in recipe}


def _named(families: list[str]) -> str:
    """Name the families, or the missing ones if that is shorter."""
    missing = [name for name in FAMILIES if name not in families]
    if not missing:
        return "all"
    start, names = ("all but ", missing) if len(missing) < len(families) else ("", families)
    return start + ", ".join(f"`{name}`" for name in names)


def page() -> str:
    config = schema()
    lines = ["## Settings", "", "| Key | Default | Meaning |", "|---|---|---|"]
    lines += [_row(place, node, _shown(node.get("default"))) for place, node in _settings(config)]

    names = [f"`{name}`" for name in papers()]
    lines += ["", "## A recipe", "", _RECIPE_INTRODUCTION.format(papers=", ".join(names)), ""]
    lines += [f"| Key | {' | '.join(names)} | Read by | Meaning |", "|---" * (len(names) + 3) + "|"]
    defaults = [
        (to_json(build(all_settings(), paper.recipe)), _families_of(paper))
        for paper in papers().values()
    ]
    read = {name: _settings_read(spec) for name, spec in FAMILIES.items()}
    for place, node in _settings(config["$defs"]["recipe"]):
        readers = [name for name in read if place in read[name]]
        values = [
            _shown(_value(recipe, place)) if families.intersection(readers) else ""
            for recipe, families in defaults
        ]
        lines.append(_row(place, node, *values, _named(readers) or "your own class"))
    return "\n".join(lines) + "\n"


def generated_files() -> dict[Path, str]:
    written = PAGE_FILE.read_text(encoding="utf-8").partition(MARK)[0]
    return {
        SCHEMA_FILE: json.dumps(schema(), indent=1, ensure_ascii=False) + "\n",
        PAGE_FILE: f"{written}{MARK}\n{page()}",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_text(path, text)
