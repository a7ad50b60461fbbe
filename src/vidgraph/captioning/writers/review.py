"""The review page: a folder's captions on one offline page, to search, check and correct."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from vidgraph.cache.fingerprint import HASH_PREFIX
from vidgraph.captioning.folder import table
from vidgraph.captioning.writers.stills import Stills
from vidgraph.corpus.text import word_starts
from vidgraph.predictions import Prediction
from vidgraph.tables.headings import ALIASES, key_of

PAGE_FILE = "review.html"
_FILES = Path(__file__).with_name("review_files")
# They share one scope, and each uses only those before it.
_SCRIPTS = (
    *("page", "storage", "table", "rows", "edits", "legacy", "saving"),
    *("search", "boxes", "player", "card", "status", "list", "controls"),
)
_ABOUT = {
    "readOnly": False,
    "inFolder": False,  # Whether a captions.csv beside the page counts.
    "tableTime": 0,  # When that was last changed, in milliseconds since 1970.
    "rows": [],  # Its rows. A clip's `row` is the number of its own.
    # So that the page reads a table as we do.
    "headings": {role: [*map(key_of, (role, *names))] for role, names in ALIASES.items()},
    "timeLike": table.TIME_LIKE,
    "yes": table.YES,
    "no": table.NO,
    "hashPrefix": HASH_PREFIX,
    "minOverlap": table.MIN_OVERLAP,
    "rounding": table.ROUNDING_SECONDS,
}


@dataclass(frozen=True)
class Reviewed:
    """A video on the page, with the model's captions."""

    video: Path
    name: str
    content: str  # Its hash.
    segments: Sequence[Prediction]
    stills: Stills
    extras: Sequence[Mapping[str, Any]] = ()  # For each segment, more for the page's scripts.


def page_parts(
    reviewed: Iterable[Reviewed],
    folder: Path,
    about: dict[str, Any],
    title: str = "Review captions",
) -> Iterator[str]:
    """Yield the text of a page that will lie in `folder`, a clip at a time, in flat memory."""
    style, page = (_text(f"review.{kind}") for kind in ("css", "html"))
    script = "\n".join(_text(f"{name}.js") for name in _SCRIPTS)
    parts = {"style": style, "script": script, "about": _json(_ABOUT | about), "title": title}
    start, end = (Template(half).substitute(parts) for half in page.split("$data"))
    yield f"{start}["
    for number, clip in enumerate(clip for one in reviewed for clip in _clips(one, folder)):
        yield f",{_json(clip)}" if number else _json(clip)
    yield f"]{end}"


def address_of(file: Path, folder: Path) -> str:
    """Return the relative URL by which a page in `folder` finds the file."""
    relative = Path(os.path.relpath(file.resolve(), folder.resolve()))
    return f"./{quote(os.fsencode(relative.as_posix()))}"


def _text(name: str) -> str:
    return (_FILES / name).read_text(encoding="utf-8")


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _clips(one: Reviewed, folder: Path) -> Iterator[dict[str, Any]]:
    stills, address = one.stills, address_of(one.video, folder)
    for place, segment in enumerate(one.segments):
        yield {
            "name": one.name,
            "hash": one.content,
            "address": address,
            "plays": stills.plays,
            "size": stills.size,
            "start": segment.start,
            "end": segment.end,
            "whole": not segment.start and segment.end >= round(stills.duration, 3),
            "caption": segment.caption,
            "flags": segment.flags,
            "camera": segment.camera,
            "match": segment.match,
            "stills": stills.segments[place],
            "strip": stills.strips[place] if stills.strips else [],
            "objects": _objects(segment),
            "unsupported": segment.unsupported or [],
            **(one.extras[place] if one.extras else {}),
        }


def _objects(segment: Prediction) -> list[dict[str, Any]]:
    starts = word_starts(segment.caption)
    return [
        {
            "word": named.word,
            "at": len(segment.caption[: starts[named.index]].encode("utf-16-le")) // 2,
            "track": named.track,
            "absent": named.absent,
        }
        for named in segment.objects or ()
    ]
