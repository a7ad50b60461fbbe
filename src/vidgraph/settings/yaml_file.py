"""Reads settings as they were written, in a file or a mapping, and where each key stands."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from vidgraph.errors import VidgraphError
from vidgraph.io.text import read_text
from vidgraph.settings.fields import merge

MAX_CHARACTERS = 1 << 20
MAX_NESTING = 20
MAX_VALUES = 100_000
# What a mapping's keys are. Only those of settings may be spelled freely, or joined with dots.
_Keys = Literal["settings", "names", "free"]
_KEYS_UNDER: dict[str, _Keys] = {"variants": "names", "per_dataset": "names", "options": "free"}


@dataclass
class Written:
    """Settings from one source."""

    source: str
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int | None] = field(default_factory=dict)  # By dotted key. None: no file.

    def at(self, line: int | None) -> str:
        return f"{self.source}, line {line}" if line else self.source


def read_mapping(values: Mapping[str, Any], source: str) -> Written:
    """Keys may be written as in a file. Values keep their types, if JSON has them."""
    return _Reader(source).read(values)


def read_yaml(path: Path) -> Written:
    """No value is given a type here, so `001`, `NA` and `no` can be names."""
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise VidgraphError(f"{path} is over 1 MB, too large for a config. Check the path.")
    try:
        root = yaml.compose(_tidy(text, path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        raise VidgraphError(
            f"{place}: not valid YAML ({problem}). Check the indentation and the quotes."
        ) from error
    except RecursionError:
        raise VidgraphError(
            f"{path} is nested over {MAX_NESTING} levels deep. Flatten it."
        ) from None
    if root is None:
        raise VidgraphError(
            f"{path} holds no settings. Start it with a line such as `preset: demo`."
        )
    if not isinstance(root, yaml.MappingNode):
        raise VidgraphError(f"{path}, line 1: a config is made of `key: value` lines.")
    return _Reader(str(path)).read(root)


def _tidy(text: str, path: Path) -> str:
    """Undoes what pasting from a page does to spaces."""
    lines = text.replace("\xa0", " ").replace("\u200b", "").split("\n")
    for number, line in enumerate(lines, 1):
        if re.match(r" *\t\s*[^\s#]", line):
            raise VidgraphError(f"{path}, line {number}: YAML can't indent with tabs. Use spaces.")
    return "\n".join(line.rstrip().replace("\t", " ") for line in lines)


class _Entry(NamedTuple):
    key: str
    value: Any  # A YAML node, or a value of a mapping.
    line: int | None = None
    merged: bool = False  # It came through `<<`, so a later entry may replace it.


class _Reader:
    def __init__(self, source: str) -> None:
        self.written = Written(source)
        self.count = 0
        # Each node's merges are worked out once. None marks one that is under way.
        self.known: dict[yaml.Node, list[_Entry] | None] = {}

    def read(self, root: Any) -> Written:
        self.written.values = self.value(root, (), "settings", None)
        return self.written

    def refuse(self, line: int | None, problem: str) -> VidgraphError:
        return VidgraphError(f"{self.written.at(line)}: {problem}")

    def spend(self, values: int, depth: int, line: int | None) -> None:
        self.count += values
        if depth > MAX_NESTING or self.count > MAX_VALUES:
            limits = f"{MAX_NESTING} levels and {MAX_VALUES:,} values"
            raise self.refuse(line, f"past the limits of {limits}. Check the anchors and nesting.")

    def value(self, given: Any, place: tuple[str, ...], keys: _Keys, line: int | None) -> Any:
        self.spend(1, len(place), line)
        if isinstance(given, yaml.MappingNode):
            return self.mapping(self.entries(given), place, keys)
        if isinstance(given, Mapping):
            return self.mapping([_Entry(str(k), v) for k, v in given.items()], place, keys)
        if isinstance(given, yaml.Node):
            given = given.value
        if isinstance(given, list | tuple):
            return [self.value(v, (*place, str(n)), keys, line) for n, v in enumerate(given)]
        if isinstance(given, str) and given[:1] in ("“", "‘", "„"):
            raise self.refuse(line, "curly quotes are not quotes to YAML. Use straight ones.")
        return given if isinstance(given, str | int | float | None) else str(given)

    def entries(self, node: yaml.MappingNode, depth: int = 0) -> list[_Entry]:
        """Weakest first. In `<<: [*a, *b]`, a goes over b, and the node's own keys over both."""
        if (known := self.known.get(node)) is not None:
            return known
        self.known[node] = None
        merged: dict[str, _Entry] = {}
        own = []
        for key, child in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self.refuse(line, "a key must be a plain name.")
            if key.value != "<<" or key.style:
                own.append(_Entry(key.value, child, line))
                continue
            for source in (
                reversed(child.value) if isinstance(child, yaml.SequenceNode) else [child]
            ):
                if not isinstance(source, yaml.MappingNode):
                    raise self.refuse(line, "`<<` takes mappings: `<<: *a`, or `<<: [*a, *b]`.")
                if self.known.get(source, []) is None:
                    raise self.refuse(line, "this `<<` merges a mapping into itself. Remove it.")
                self.spend(0, depth, line)
                entries = self.entries(source, depth + 1)
                self.spend(len(entries), depth, line)
                for entry in entries:
                    merged.pop(entry.key, None)  # So that it comes last.
                    merged[entry.key] = entry._replace(merged=True)
        self.known[node] = entries = [*merged.values(), *own]
        return entries

    def mapping(self, entries: list[_Entry], place: tuple[str, ...], keys: _Keys) -> dict[str, Any]:
        strongest: dict[tuple[str, ...], tuple[_Entry, _Keys]] = {}
        for entry in entries:
            path, inner = _spelled(entry.key, keys)
            if path in strongest and not strongest[path][0].merged:
                raise self.twice((*place, *path), strongest[path][0].line, entry.line)
            strongest[path] = entry, inner
        values: dict[str, Any] = {}
        lines = self.written.lines
        for path, (entry, inner) in strongest.items():
            whole = (*place, *path)
            if (dotted := ".".join(whole)) in lines and not _is_mapping(entry.value):
                raise self.twice(whole, lines[dotted], entry.line)  # Dotted, and nested too.
            value = self.value(entry.value, whole, inner, entry.line)
            for end in range(len(whole), len(place), -1):
                lines.setdefault(".".join(whole[:end]), entry.line)
                value = {whole[end - 1]: value}
            values |= merge({path[0]: values.get(path[0])}, value)
        return values

    def twice(self, place: tuple[str, ...], first: int | None, line: int | None) -> VidgraphError:
        again = f"also set on line {first}" if first else "given twice"
        return self.refuse(line, f"`{'.'.join(place)}` is {again}. Join the two.")


def _is_mapping(given: Any) -> bool:
    return isinstance(given, Mapping | yaml.MappingNode)


@lru_cache(maxsize=1024)
def _spelled(key: str, keys: _Keys) -> tuple[tuple[str, ...], _Keys]:
    """The parts of a key as the code spells them, and what the keys under it are."""
    path = []
    for part in map(str.strip, key.split(".") if keys == "settings" else [key]):
        if keys == "settings":
            part = re.sub(r"[ -]+", "_", part.lower())
            keys = _KEYS_UNDER.get(part, "settings")
        elif keys == "names":
            keys = "settings"
        path.append(part)
    return tuple(path), keys
