"""The config's JSON schema and its reference page, both made from the settings themselves.

`python -m vidgraph.project.reference` rewrites the two files in a clone.
"""

import json
import types
import typing
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

from vidgraph.bundle import BUNDLE
from vidgraph.io.files import write_text
from vidgraph.models.recipe import Recipe
from vidgraph.project.load import paper_defaults
from vidgraph.settings.config import Config
from vidgraph.settings.fields import build, hints, plain

SCHEMA_FILE = BUNDLE / "workflow" / "schemas" / "config.schema.json"
PAGE_FILE = BUNDLE / "docs" / "configuration.md"
MARK = "<!-- The rest is generated: python -m vidgraph.project.reference -->\n"
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "vidgraph's config.yaml",
        **_section(Config),
        "$defs": {"recipe": _section(Recipe)},
    }


def _section(section: type) -> dict[str, Any]:
    properties = {}
    for field in fields(section):
        limits = {"minimum": field.metadata["low"], "maximum": field.metadata["high"]}
        properties[field.name] = {
            "description": field.metadata["meaning"],
            **_kind(hints(section)[field.name]),
            **{name: limit for name, limit in limits.items() if limit is not None},
        }
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _kind(kind: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Recipe:
        return {"$ref": "#/$defs/recipe"}
    if isinstance(kind, type) and is_dataclass(kind):
        return _section(kind)
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [_kind(arguments[0]), {"type": "null"}]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": _kind(arguments[0])}
    return {"type": "object" if origin is dict else _JSON_TYPES[kind]}


def _leaves(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    for field in fields(settings):
        value, meaning = getattr(settings, field.name), field.metadata["meaning"]
        if is_dataclass(value) and not isinstance(value, Recipe):
            yield f"**{prefix}{field.name}**", ..., meaning
            yield from _leaves(value, f"{prefix}{field.name}.")
            continue
        kind = _kind(hints(type(settings))[field.name])
        if choices := kind.get("anyOf", [kind.get("items", kind)])[0].get("enum"):
            meaning += f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
        yield f"`{prefix}{field.name}`", value, meaning


def _shown(value: Any) -> str:
    if value is ... or value is None or value == {} or isinstance(value, Recipe):
        return ""
    return "`" + json.dumps(plain(value)).replace('"', "") + "`"


def page() -> str:
    lines = ["## Settings", "", "| Key | Default | Meaning |", "|---|---|---|"]
    lines += [f"| {key} | {_shown(value)} | {text} |" for key, value, text in _leaves(Config())]
    lines += ["", "## A recipe", "", "Under `dlsg`, `hast`, or a variant.", ""]
    lines += ["| Key | `dlsg` | `hast` | Meaning |", "|---|---|---|---|"]
    both = zip(_leaves(Recipe()), _leaves(build(Recipe, paper_defaults()["hast"])), strict=True)
    lines += [
        f"| {key} | {_shown(a)} | {_shown(b)} | {text} |" for (key, a, text), (_, b, _) in both
    ]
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
