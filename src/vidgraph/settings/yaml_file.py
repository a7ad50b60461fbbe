"""Reads settings as they were written, in a file or a mapping, and where each key stands."""

import re
from collections.abc import Mapping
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
_KEYS_UNDER: dict[str, _Keys] = {
    "variants": "names",
    "sweep": "names",
    "per_dataset": "names",
    "options": "free",
}
_Place = tuple[str, ...]  # The keys that lead to a value.
_MAPPINGS = (Mapping, yaml.MappingNode)


def read_yaml(path: Path) -> "Written":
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
        raise VidgraphError(f"{path} holds no settings. Add a line such as `preset: demo`.")
    if not isinstance(root, yaml.MappingNode):
        raise VidgraphError(f"{path}, line 1: a config is made of `key: value` lines.")
    return Written(root, str(path))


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


class Written:
    """Settings from one source. A mapping's keys are read as a file's; its values keep types."""

    def __init__(self, root: Mapping[str, Any] | yaml.MappingNode, source: str) -> None:
        self.source = source
        self.lines: dict[str, int | None] = {}  # By dotted key. None: no file.
        self._count = 0
        # Each node's merges are worked out once. None marks one that is under way.
        self._known: dict[yaml.Node, list[_Entry] | None] = {}
        self.values: dict[str, Any] = self._value(root, (), "settings", None)

    def at(self, line: int | None) -> str:
        return f"{self.source}, line {line}" if line else self.source

    def _refuse(self, line: int | None, problem: str) -> VidgraphError:
        return VidgraphError(f"{self.at(line)}: {problem}")

    def _spend(self, values: int, depth: int, line: int | None) -> None:
        self._count += values
        if depth > MAX_NESTING or self._count > MAX_VALUES:
            limits = f"{MAX_NESTING} levels and {MAX_VALUES:,} values"
            raise self._refuse(line, f"past the limits of {limits}. Check the anchors and nesting.")

    def _value(self, given: Any, place: _Place, keys: _Keys, line: int | None) -> Any:
        self._spend(1, len(place), line)
        if isinstance(given, yaml.MappingNode):
            return self._mapping(self._entries(given), place, keys)
        if isinstance(given, Mapping):
            return self._mapping([_Entry(str(k), v) for k, v in given.items()], place, keys)
        if isinstance(given, yaml.Node):
            given = given.value
        if isinstance(given, list | tuple):
            return [self._value(v, (*place, str(n)), keys, line) for n, v in enumerate(given)]
        if isinstance(given, str) and given[:1] in ("“", "‘", "„"):
            raise self._refuse(line, "curly quotes are not quotes to YAML. Use straight ones.")
        return given if isinstance(given, str | int | float | None) else str(given)

    def _entries(self, node: yaml.MappingNode, depth: int = 0) -> list[_Entry]:
        """Weakest first. In `<<: [*a, *b]`, a goes over b, and the node's own keys over both."""
        if (known := self._known.get(node)) is not None:
            return known
        self._known[node] = None
        merged: dict[str, _Entry] = {}
        own = []
        for key, child in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._refuse(line, "a key must be a plain name.")
            if key.value != "<<" or key.style:
                own.append(_Entry(key.value, child, line))
                continue
            sources = child.value if isinstance(child, yaml.SequenceNode) else [child]
            for source in reversed(sources):
                if not isinstance(source, yaml.MappingNode):
                    raise self._refuse(line, "`<<` takes mappings: `<<: *a`, or `<<: [*a, *b]`.")
                if self._known.get(source, []) is None:
                    raise self._refuse(line, "this `<<` merges a mapping into itself. Remove it.")
                self._spend(0, depth, line)
                entries = self._entries(source, depth + 1)
                self._spend(len(entries), depth, line)
                for entry in entries:
                    merged.pop(entry.key, None)  # So that it comes last.
                    merged[entry.key] = entry._replace(merged=True)
        self._known[node] = entries = [*merged.values(), *own]
        return entries

    def _mapping(self, entries: list[_Entry], place: _Place, keys: _Keys) -> dict[str, Any]:
        strongest: dict[_Place, tuple[_Entry, _Keys]] = {}
        for entry in entries:
            path, inner = _spelled(entry.key, keys)
            if path in strongest and not strongest[path][0].merged:
                raise self._twice((*place, *path), strongest[path][0].line, entry.line)
            strongest[path] = entry, inner
        values: dict[str, Any] = {}
        for path, (entry, inner) in strongest.items():
            whole = (*place, *path)
            if (dotted := ".".join(whole)) in self.lines and not isinstance(entry.value, _MAPPINGS):
                raise self._twice(whole, self.lines[dotted], entry.line)  # Dotted, and nested too.
            value = self._value(entry.value, whole, inner, entry.line)
            for end in range(len(whole), len(place), -1):
                self.lines.setdefault(".".join(whole[:end]), entry.line)
                value = {whole[end - 1]: value}
            values |= merge({path[0]: values.get(path[0])}, value)
        return values

    def _twice(self, place: _Place, first: int | None, line: int | None) -> VidgraphError:
        again = f"also set on line {first}" if first else "given twice"
        return self._refuse(line, f"`{'.'.join(place)}` is {again}. Join the two.")


@lru_cache(maxsize=1024)
def _spelled(key: str, keys: _Keys) -> tuple[_Place, _Keys]:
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
