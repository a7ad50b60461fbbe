"""Tables in JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vidgraph.corpus.columns import Columns
from vidgraph.corpus.table_grid import Record
from vidgraph.errors import VidgraphError
from vidgraph.io.text import parse_json


def looks_like_json(text: str) -> bool:
    """A title such as `[draft] captions` does not."""
    return bool(re.match(r"""\s*(\[\s*[\[\]{"]|\{\s*["'}]|\[?\s*(//|/\*)|\{\s*(//|/\*))""", text))


def json_records(text: str, path: Path, columns: Columns) -> Iterator[Record]:
    positions: dict[tuple[str, ...], dict[str, int]] = {}
    for place, item in _items(text, path, columns):
        if not isinstance(item, dict):
            example = ", ".join(f'"{column}": ...' for column in columns.required)
            raise VidgraphError(f"{place} is not an object. Write it as {{{example}}}.")
        if not item:
            continue
        keys, values = tuple(item), list(item.values())
        if keys not in positions:
            positions[keys] = columns.find(keys, place)
        cells = {column: values[at] for column, at in positions[keys].items()}
        texts = {column: _text(value, place) for column, value in cells.items()}
        if isinstance(captions := cells.get("caption"), list | dict):
            if isinstance(captions, dict) or not all(isinstance(c, str) for c in captions):
                raise VidgraphError(f"{place}: write the caption as text, or as a list of texts.")
            yield from ((place, texts | {"caption": _text(c, place)}) for c in captions or [""])
        else:
            yield place, texts


def _text(value: Any, place: str) -> str:
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise VidgraphError(f"{place} holds half of a \\u pair, which is no letter. Remove it.")
    return value.strip()


def _items(text: str, path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    if re.match(r"\s*\{[^\n]*\}[ \t]*\n\s*\{", text):
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                item = parse_json(line, str(path), numbers_as_text=True, first_line=number)
                yield f"{path}, line {number}", item
        return
    content = parse_json(text, str(path), numbers_as_text=True)
    items = _unwrapped(content, path, columns) if isinstance(content, dict) else content
    yield from ((f"{path}, entry {number}", item) for number, item in enumerate(items, 1))


def _unwrapped(content: dict[str, Any], path: Path, columns: Columns) -> list[Any]:
    """The entries of a file that is one object."""
    if columns.are_in(list(content)):
        first = content[list(content)[columns.find(list(content), str(path))[columns.required[0]]]]
        if isinstance(first, dict) and all(isinstance(v, dict) for v in content.values()):
            # As pandas writes by default: column -> row number -> value.
            return [{name: cells.get(row) for name, cells in content.items()} for row in first]
        if not isinstance(first, list):
            return [content]
    tables = [
        key
        for key, value in content.items()
        if isinstance(value, list)
        and any(isinstance(item, dict) and columns.are_in(list(item)) for item in value[:1])
    ]
    if len(tables) > 1:
        raise VidgraphError(
            f"{path}: {' and '.join(tables[:3])} each hold a table. Join them into one list."
        )
    if tables:
        return list(content[tables[0]])
    by_name = len(columns.required) == 2 and not columns.are_in(list(content))
    if by_name and content and all(map(_is_texts, content.values())):
        return [dict(zip(columns.required, pair, strict=True)) for pair in content.items()]
    raise VidgraphError(
        f"{path}: found no list of objects with the keys {' and '.join(columns.required)}. "
        "Write one object for each row, in a list."
    )


def _is_texts(value: Any) -> bool:
    return all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))
