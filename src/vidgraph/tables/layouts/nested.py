"""Turns a record that nests its captions, as a chat or as objects, into flat rows."""

from typing import Any

from vidgraph.tables.cells import unpacked
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts import chat
from vidgraph.tables.layouts.source import Entry

_NESTS = ("[{", '{"', "{'", '["', "['")


def flattened(entry: Entry, columns: Columns, remarks: list[str]) -> list[Entry]:
    """Look in the caption's column, or else in each. A flat record comes back as it is."""
    nests = (type(v) in (list, dict) or str(v)[:2] in _NESTS for v in entry.values)
    if columns.text and any(nests):
        entry = _with_the_videos_times(entry, columns)
        named = columns.by_name(entry.headings).get(columns.text, [])
        for at in named[:1] or range(len(entry.values)):
            if rows := chat.answer(entry, at, columns, remarks) or _children(entry, at, columns):
                return rows
    return [entry]


def _with_the_videos_times(entry: Entry, columns: Columns) -> Entry:
    """Lift the times out of a video that is an object, such as `{"path": ..., "start": ...}`."""
    for at in columns.by_name(entry.headings).get("video", ()):
        video = entry.values[at]
        if str(video).endswith("}") and isinstance(video := unpacked(video, entry.place), dict):
            return Entry.of(entry.place, chat.times_among(video) | entry.cells)
    return entry


def captioned_objects(value: Any, columns: Columns) -> list[dict[str, Any]]:
    """Return the objects in a value, if each has a caption."""
    items = value if isinstance(value, list) else [value]
    fit = (
        isinstance(one, dict) and columns.text in columns.by_name([*map(str, one)]) for one in items
    )
    return items if all(fit) else []


def _children(entry: Entry, at: int, columns: Columns) -> list[Entry]:
    """Make a row of each object in column `at`, with its own times and the parent's other cells."""
    found, parent, rows = columns.by_name(entry.headings), entry.cells, []
    heading = entry.headings[at]
    del parent[heading]
    for child in captioned_objects(unpacked(entry.values[at], entry.place), columns):
        child = {str(key): value for key, value in child.items()}
        own, keys = columns.by_name(list(child)), list(child)
        text = keys[own[columns.text][0]]
        names = [keys[n] for n in own.get("video", []) if "video" in found]
        cells = parent | {k: v for k, v in child.items() if k not in (text, *names)}
        cells[heading if columns.text in found else text] = child[text]
        rows.append(Entry.of(entry.place, cells))
    return rows
