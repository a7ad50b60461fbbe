"""Reads a config file as text values, and remembers the line of each key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from vidgraph.errors import VidgraphError
from vidgraph.io.text import read_text

MAX_CHARACTERS = 1 << 20
MAX_NESTING = 20
MAX_VALUES = 100_000
_HOLD_NAMES = ("variants", "per_dataset")


@dataclass
class Written:
    """Settings from one source."""

    source: str
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # By dotted key.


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
    written = Written(str(path))
    written.values = _Reader(written).value(root, ())
    return written


def _tidy(text: str, path: Path) -> str:
    """Undoes what pasting from a page does to spaces."""
    lines = text.replace("\xa0", " ").replace("\u200b", "").split("\n")
    for number, line in enumerate(lines, 1):
        if re.match(r" *\t\s*[^\s#]", line):
            raise VidgraphError(f"{path}, line {number}: YAML can't indent with tabs. Use spaces.")
    return "\n".join(line.rstrip().replace("\t", " ") for line in lines)


class _Reader:
    def __init__(self, written: Written) -> None:
        self.written = written
        self.count = 0

    def refuse(self, node: yaml.Node, problem: str) -> VidgraphError:
        return VidgraphError(f"{self.written.source}, line {node.start_mark.line + 1}: {problem}")

    def value(self, node: yaml.Node, place: tuple[str, ...], depth: int = 0) -> Any:
        self.count += 1
        if depth > MAX_NESTING or self.count > MAX_VALUES:
            limits = f"{MAX_NESTING} levels and {MAX_VALUES:,} values"
            raise self.refuse(node, f"past the limits of {limits}. Check the anchors and nesting.")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, place, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, place, depth)
        if node.value[:1] in ("“", "‘", "„"):
            raise self.refuse(node, "curly quotes are not quotes to YAML. Use straight ones.")
        return node.value

    def mapping(self, node: yaml.MappingNode, place: tuple[str, ...], depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, child in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self.refuse(key_node, "a key must be a plain name.")
            key = key_node.value.strip()
            if key == "<<" and isinstance(child, yaml.MappingNode):
                inherited |= self.mapping(child, place, depth + 1)
                continue
            if "options" not in place and not (place and place[-1] in _HOLD_NAMES):
                key = re.sub(r"[ -]+", "_", key.lower())
            dotted = ".".join((*place, key))
            if key in own:
                first = self.written.lines[dotted]
                raise self.refuse(
                    key_node, f"`{dotted}` is also set on line {first}. Join the two."
                )
            self.written.lines[dotted] = key_node.start_mark.line + 1
            own[key] = self.value(child, (*place, key), depth + 1)
        return inherited | own
