"""Tables in JSON and JSON Lines."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.io.text import parse_json
from vidgraph.tables.cells import is_text
from vidgraph.tables.chosen import quoted
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import SPLIT_NAMES, split_of_path
from vidgraph.tables.layouts.chat import is_chat
from vidgraph.tables.layouts.nested import captioned_objects, flattened
from vidgraph.tables.layouts.source import Entry, Source

Entries = Iterable[Entry] | None
ALSO_NAMED = "also named"  # A heading of ours, for the id by which predictions know a video.
_SEGMENTS = ("segments", "chunks")  # As Whisper writes, and transformers' pipeline for it.


def lines(source: Source, columns: Columns) -> Entries:
    if not source.is_json_lines:
        return None
    path = str(source.path)
    return _entries(
        (f"{path}, line {n}", parse_json(line, path, numbers_as_text=True, first_line=n))
        for n, line in enumerate(source.text.split("\n"), 1)
        if line.strip()
    )


def of_one_video(source: Source, columns: Columns) -> Entries:
    """Read a file that names no video, and is named for one: its segments, or else its caption."""
    content, stem = _object(source), source.path.stem
    if columns.text == "caption" and (content.get("segments"), content.get("text")) == ([], ""):
        source.remarks.append("It has no speech, and is skipped")
        return []
    tables = {
        key: _numbered(f'{source.path}, "{key}"', value)
        for key, value in content.items()
        if (key in _SEGMENTS or source.named_for_video) and key != stem
        if isinstance(value, list) and captioned_objects(value, columns) and not is_chat(value)
    }
    plain = source.named_for_video or isinstance(content.get("caption"), str)
    if not columns.text or "video" in columns.by_name(list(content)):
        return None
    key = next((key for key in (*_SEGMENTS, *tables) if key in tables), None)
    if key and (key in _SEGMENTS or len(tables) == 1):
        unread = [name for name in content if name != key]
        source.remarks.append(
            f'That is "{key}"' + (f", and not {quoted(unread)}" if unread else "")
        )
        if not (entries := _with_words(list(tables[key]), source, columns)):
            return []
    elif content and plain and stem not in content:
        entries = [Entry.of(str(source.path), content)]
    elif source.named_for_video and not content:
        entries = list(lines(source, columns) or plain_list(source, columns) or ())
    else:
        return None
    flat = [row for entry in entries for row in flattened(entry, columns, source.remarks)]
    roles = {role for row in flat for role in columns.by_name(row.headings)}
    named = {
        row.headings[at] for row in flat for at in columns.by_name(row.headings).get("video", ())
    }
    if columns.text not in roles or named - ({"id"} if key else set()):  # Whisper numbers segments.
        return None
    return [Entry.of(row.place, row.cells | {"video": stem}) for row in flat]


def _with_words(segments: list[Entry], source: Source, columns: Columns) -> list[Entry]:
    """Whisper keeps segments that are empty, or hold only a sign for music."""

    def is_kept(segment: Entry) -> bool:  # An empty prediction is scored.
        own = columns.by_name(segment.headings).get("caption")
        return not own or any(re.search(r"\w", str(segment.values[at])) for at in own)

    if len(kept := [*filter(is_kept, segments)]) < len(segments):
        source.remarks.append("Segments without words are skipped")
    return kept


def plain_list(source: Source, columns: Columns) -> Entries:
    return _numbered(str(source.path), source.json) if isinstance(source.json, list) else None


def by_column(source: Source, columns: Columns) -> Entries:
    """As pandas writes by default: column -> row number -> value. Or column -> a list."""
    content = _object(source)
    if not columns.are_in(list(content)) or any(map(is_chat, content.values())):
        return None
    first = list(content.values())[next(iter(columns.by_name(list(content)).values()), [0])[0]]
    if not all(type(cells) is type(first) for cells in content.values()):
        return None
    if isinstance(first, dict):
        rows = [{name: cells.get(row) for name, cells in content.items()} for row in first]
    elif isinstance(first, list) and all(isinstance(name, str) for name in first):
        if len({*map(len, content.values())}) > 1:
            raise VidgraphError(
                f"{source.path}: its lists differ in length. Give every list one item per row."
            )
        rows = [dict(zip(content, row, strict=True)) for row in zip(*content.values(), strict=True)]
    else:
        return None
    return _numbered(str(source.path), rows)


def one_object(source: Source, columns: Columns) -> Entries:
    content = _object(source)
    first = columns.by_name(list(content)).get(columns.required[0])
    name = list(content.values())[first[0]] if first else {}
    single = not isinstance(name, list | dict) or (is_text(name) and len(name) == 1)
    if not (single or any(map(is_chat, content.values()))):
        return None
    return _numbered(str(source.path), [content]) if _fits(content, columns) else None


def coco(source: Source, columns: Columns) -> Entries:
    """Each annotation names its video by an id, and that entry of `images` names the file."""
    content = _object(source)
    listed = content.get("images") or content.get("videos")
    tables = [one for one in content.values() if one is not listed and _is_table(one, columns)]
    if not (isinstance(listed, list) and len(tables) == 1):
        return None
    [said] = tables
    key = next((key for key in ("image_id", "video_id") if key in said[0]), None)
    by_id = {str(one.get(key, one.get("id"))): one for one in listed if isinstance(one, dict)}
    if not (key and any(len(one) > 1 for one in by_id.values())):
        return None

    def joined(entry: Entry) -> Entry:
        cells = entry.cells
        if (id_ := str(cells.get(key))) not in by_id:
            raise VidgraphError(
                f'{entry.place}: no video has the id "{id_}". List it, or remove this.'
            )
        video = {name: value for name, value in by_id[id_].items() if name not in ("id", key)}
        for own in columns.by_name(list(video)).get("video", []):
            name = list(video)[own]
            file = str(video.pop(name))
            if id_ in (file, PurePosixPath(file).stem) and not split_of_path(file):
                break  # The id finds the file as it is.
            del cells[key]
            cells |= {name: file, ALSO_NAMED: id_}
        return Entry.of(entry.place, video | cells)

    return map(joined, _numbered(str(source.path), said))


def by_split(source: Source, columns: Columns) -> Entries:
    content = _object(source)
    keys = [key for key in content if key.strip().casefold() in SPLIT_NAMES]
    others = [key for key in content if key not in keys and _is_table(content[key], columns)]
    tables = {
        key: _numbered(f'{source.path}, "{key}"', content[key])
        if _is_table(content[key], columns) or content[key] == []
        else _by_video(f'{source.path}, "{key}"', content[key], source, columns)
        for key in keys
    }
    if len(keys) < 2 or others or None in tables.values():
        return None
    return (
        entry if "split" in entry.headings else entry.with_split(key.strip())
        for key, entries in tables.items()
        for entry in entries or ()
    )


def wrapped_list(source: Source, columns: Columns) -> Entries:
    content = _object(source)
    tables = [key for key, value in content.items() if _is_table(value, columns)]
    named = {str(cell) for key in tables for cell in content[key][0].values()}
    if not tables or (set(tables) <= named and len(tables) == len(content)):
        return None  # The keys are videos, which each row names again.
    if len(tables) > 1:
        raise VidgraphError(
            f"{source.path}: {' and '.join(tables[:3])} each hold a table. Join them into one list."
        )
    entries, [key] = _numbered(str(source.path), content[tables[0]]), tables
    listed = {
        str(video): name
        for name, videos in content.items()
        if name != key and name.casefold() in SPLIT_NAMES and isinstance(videos, list)
        for video in videos
    }
    unread = [name for name in content if name != key and name not in listed.values()]
    source.remarks.append(f'That is "{key}"' + f", and not {quoted(unread)}" * bool(unread))
    alone = key if SPLIT_NAMES.get(key.casefold()) in ("val", "test") else ""

    def with_split(entry: Entry) -> Entry:
        found = columns.by_name(entry.headings)
        if "split" in found or "video" not in found:
            return entry
        return entry.with_split(listed.get(str(entry.values[found["video"][0]]), alone))

    return map(with_split, entries) if listed or alone else entries


def by_video(source: Source, columns: Columns) -> Entries:
    """As ActivityNet Captions; or under one key, as YouCook2's `database`."""
    if source.json is None:
        return None
    place, content = str(source.path), _object(source)
    tables = [_by_video(place, content, source, columns)]
    if tables[0] is None:
        inner = (value for value in content.values() if isinstance(value, dict))
        tables = [_by_video(place, value, source, columns, objects=True) for value in inner]
    if len(found := [entries for entries in tables if entries is not None]) == 1:
        return found[0]
    rows = (value[0] if isinstance(value, list) and value else value for value in content.values())
    keys = next((list(row) for row in rows if isinstance(row, dict)), list(content))
    raise columns.not_found(place, keys)


def _by_video(
    place: str, content: Any, source: Source, columns: Columns, objects: bool = False
) -> Entries:
    """With `objects`, a plain map of texts is not enough: it may be the file's `info`."""
    if not (isinstance(content, dict) and content and columns.text) or columns.are_in([*content]):
        return None
    entries, bare = [], 0
    kind = dict if objects else str
    for name, value in content.items():
        texts = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            cells = value if _fits(value, columns) else value | {"video": name}
        elif all(isinstance(text, kind) for text in texts) or captioned_objects(value, columns):
            cells = {"video": name, columns.text: value}
        else:
            return None
        if _fits(cells, columns):
            entries.append(Entry.of(f'{place}, "{name}"', cells))
        elif not isinstance(value, dict) or any(isinstance(one, dict) for one in value.values()):
            return None
        else:
            bare += 1
    if entries and bare:
        source.remarks.append(f"Keys that have no caption are skipped: {bare:,}")
    return entries or None


def _object(source: Source) -> dict[str, Any]:
    return source.json if isinstance(source.json, dict) else {}


def _fits(item: Any, columns: Columns) -> bool:
    if not isinstance(item, dict) or len(item) > 1000:
        return False
    return columns.are_in(flattened(Entry.of("The first record", item), columns, [])[0].headings)


def _is_table(value: Any, columns: Columns) -> bool:
    return isinstance(value, list) and bool(value) and _fits(value[0], columns)


def _numbered(place: str, items: Iterable[Any]) -> Iterator[Entry]:
    return _entries((f"{place}, entry {number}", item) for number, item in enumerate(items, 1))


def _entries(items: Iterable[tuple[str, Any]]) -> Iterator[Entry]:
    for place, item in items:
        if not isinstance(item, dict):
            raise VidgraphError(f'{place} is not an object. Write it as {{"video": ..., ...}}.')
        if item:
            yield Entry.of(place, item)
