"""Judges a column that nests times under a name of its own, as Label Studio's `labels` does."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import captions_in, has_start_and_end, times_in, unpacked
from vidgraph.tables.chosen import TIMES
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import time_unit
from vidgraph.tables.layouts.nested import captioned_objects
from vidgraph.tables.layouts.source import Entry
from vidgraph.tables.lookalikes import Found, say_which

_TIMED = re.compile("end|stop|timestamp", re.IGNORECASE)


def find_regions(
    entries: Sequence[Entry], found: Found, columns: Columns, notes: list[str]
) -> Found:
    """Return the column of times, if it plainly has a region for each caption.

    Stop if a column may have. Times that can't be the captions' own are named in `notes`.
    """
    if found.keys() & TIMES or "times" not in columns.roles or not columns.text:
        return {}
    taken = {*chain(*found.values())}
    for at, heading in enumerate(entries[0].headings):
        timed = [] if at in taken else [e for e in entries if _nests_times(_value(e, at))]
        if not timed:
            continue
        values = [_value(entry, at) for entry in timed]
        regions = [value if isinstance(value, list) else [value] for value in values]
        counts = [_caption_count(entry, found[columns.text]) for entry in timed]
        paired = counts == [*map(len, regions)]
        readable = paired and all(map(times_in, values))
        plain = time_unit(heading) == "seconds" or all(map(_are_labelled, regions))
        if readable and plain:
            return {"times": [at]}
        cure = _cure(heading, values, readable, columns)
        if paired or (plain and max(counts) > 1):
            raise VidgraphError(
                f'{timed[0].place}: "{heading}" holds times. {cure}. If the captions describe '
                f"whole videos, use {say_which('times=')}."
            )
        notes.append(f'Captions describe whole videos, not the times in "{heading}". {cure}')
    return {}


def _cure(heading: str, values: list[Any], readable: bool, columns: Columns) -> str:
    if readable:
        return f"If they are the captions' times in seconds, use {say_which(f'times={heading}')}"
    if all(captioned_objects(value, columns) for value in values):
        return f"To read its segments instead, use {say_which(f'{columns.text}={heading}')}"
    return "To read segments, give each caption its own `start` and `end`, in seconds"


def _value(entry: Entry, at: int) -> Any:
    """Return a cell, as a list or an object if it is the text of one with times."""
    value = entry.values[at]
    packed = isinstance(value, str) and value.endswith(("}", "}]")) and _TIMED.search(value)
    return unpacked(value, entry.place) if packed else value


def _caption_count(entry: Entry, columns: list[int]) -> int:
    return sum(len(captions_in(entry.values[at], entry.place)) for at in columns)


def _nests_times(value: Any) -> bool:
    if isinstance(value, dict):
        stamped = "timestamp" in value and times_in(value["timestamp"]) is not None
        return stamped or has_start_and_end(value) or any(map(_nests_times, value.values()))
    return isinstance(value, list) and any(map(_nests_times, value))


def _are_labelled(regions: list[Any]) -> bool:
    """Tell Label Studio's regions in time from those in a text, which quote it."""
    region = regions[0]
    marked = isinstance(region, dict) and region.keys() & {"labels", "channel", "timelinelabels"}
    return bool(marked) and "text" not in region
