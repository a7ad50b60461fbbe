"""Reads a table of captions in any layout, and says how it read it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import captions_in, parse_seconds, text_of, times_in, unpacked, video_in
from vidgraph.tables.chosen import quoted
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import is_prediction
from vidgraph.tables.layouts.grids import first_cells
from vidgraph.tables.layouts.json_files import ALSO_NAMED
from vidgraph.tables.layouts.nested import flattened
from vidgraph.tables.layouts.registry import LAYOUTS
from vidgraph.tables.layouts.source import Entry, Layout, Source
from vidgraph.tables.lookalikes import Found
from vidgraph.tables.regions import find_regions

MAX_ROWS = 2_000_000
_SURE_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+")


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # Such as `captions.csv, row 14`.
    cells: dict[str, str]  # Text without outer spaces. A list or object of JSON is JSON text.
    decimal_comma: bool = False  # Whether the table's other times show that its comma is one.

    def __getitem__(self, column: str) -> str:
        """Empty if the table lacks the column."""
        return self.cells.get(column, "")

    def seconds(self, column: str) -> float | None:
        return parse_seconds(self[column], f"{self.place}, `{column}`", self.decimal_comma)


@dataclass(frozen=True)
class Table:
    rows: list[Row]  # One for each caption.
    reading: str  # How the file was read, in words.
    layout: Layout


def open_table(source: Source, columns: Columns, only: Sequence[Layout] = ()) -> Table:
    """The rows that are not empty, by the columns' roles."""
    for layout in only or LAYOUTS.values():
        if (read := layout.read(source, columns)) is not None:
            break
    else:
        raise columns.not_found(str(source.path), first_cells(source.text))
    flat = (row for entry in read for row in flattened(entry, columns, source.remarks))
    entries = list(islice(flat, MAX_ROWS + 1))
    if len(entries) > MAX_ROWS:
        limit = f"the limit of {MAX_ROWS:,} rows"
        raise VidgraphError(f"{source.path} has more than {limit}. Use fewer.")
    alike = defaultdict(list)  # The objects of JSON may differ in their keys.
    for entry in entries:
        alike[entry.headings].append(entry)
    found = {
        headings: columns.find(headings, [one.values for one in own], source.header or own[0].place)
        for headings, own in alike.items()
    }
    for headings, own in alike.items():
        found[headings] |= find_regions(own, found[headings], columns, source.remarks)
    predicted = {
        h: is_prediction(h[own["prediction"][0]]) for h, own in found.items() if "prediction" in own
    }
    for headings in (h for h in predicted if any(predicted.values()) and not predicted[h]):
        del found[headings]["prediction"]  # A row that lacks one must not give its truth instead.
    records = [
        (entry.place, cells)
        for entry in entries
        for cells in _cells(entry, found[entry.headings], columns.text)
        if any(cells.values())
    ]
    times = (cells[name] for _, cells in records for name in ("start", "end") if name in cells)
    decimal_comma = any(map(_SURE_DECIMAL_COMMA.fullmatch, times))
    rows = [Row(place, cells, decimal_comma) for place, cells in records]
    parts = [f"{layout.title}, in {source.encoding}" if source.encoding else layout.title]
    parts += [*dict.fromkeys(source.remarks), *(_described(found) if layout.headed else ())]
    return Table(rows, ". ".join(parts) + ".", layout)


def _cells(entry: Entry, found: Found, text: str) -> Iterator[dict[str, str]]:
    place, headings, values = entry
    ends = [unpacked(values[found[role][0]], place) for role in ("start", "end") if role in found]
    parallel = len(ends) == 2 and all(isinstance(own, list) for own in ends)  # As HowTo100M's.
    single = (role for role in found if role not in (text, "times", "video"))
    cells = {role: text_of(values[found[role][0]], place) for role in single}
    if "video" in found:
        cells["video"] = video_in(values[found["video"][0]], place)
    if ALSO_NAMED in headings:
        cells[ALSO_NAMED] = values[headings.index(ALSO_NAMED)]
    captions = [one for at in found.get(text, ()) for one in captions_in(values[at], place)]
    captions = ([*filter(None, captions)] if found.get(text, [])[1:] else captions) or [""]
    spans: Sequence[dict[str, str]] = [{}]
    if "times" in found and (value := values[found["times"][0]]) not in (None, "", [], "[]"):
        if not (pairs := times_in(value)):
            raise VidgraphError(
                f'{place}: "{text_of(value, place)[:40]}" is not a start and an end. '
                "Write them as [1.5, 7] or as 0:01.5 - 0:07."
            )
        spans = [{"start": start, "end": end} for start, end in pairs]
    elif parallel and 0 < len(ends[0]) == len(ends[1]):
        spans = [{"start": str(a), "end": str(b)} for a, b in zip(*ends, strict=True)]
    count = max(len(captions), len(spans))
    if {len(captions), len(spans)} - {1, count}:
        raise VidgraphError(
            f"{place} has {len(captions)} captions for {len(spans)} pairs of times. Give each one."
        )
    for number in range(count):
        said = {text: captions[number % len(captions)]} if text else {}
        yield cells | said | spans[number % len(spans)]


def _described(found: dict[tuple[str, ...], Found]) -> Iterator[str]:
    roles: dict[str, dict[str, None]] = defaultdict(dict)
    for headings, own in found.items():
        for role, places in own.items():
            roles[role] |= dict.fromkeys(headings[at] for at in places)
    if roles:
        yield "Columns: " + "; ".join(f"{role} = {quoted([*own])}" for role, own in roles.items())
    used = {"", ALSO_NAMED, *(heading for own in roles.values() for heading in own)}
    if ignored := [*dict.fromkeys(h for headings in found for h in headings if h not in used)]:
        yield f"Ignored: {quoted(ignored)}"
