"""Shows a search's hits as a table, as JSON or as a review page."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from vidgraph.captioning.folder.folder import CaptionFolder, is_caption_folder
from vidgraph.captioning.folder.moments import Moment, moments_page
from vidgraph.captioning.search.searcher import Hit
from vidgraph.captioning.writers.formats import short_clock
from vidgraph.io.escaping import one_line
from vidgraph.video.worker import DecoderProcess


def as_table(hits: Sequence[Hit]) -> str:
    """Return a table for each query, under the query."""
    tables = []
    for query, own in groupby(hits, key=lambda hit: hit.query):
        rows = [*map(_cells, own)]
        rows.insert(
            0, ["score", "start", "end", "video", "caption" if any(r[-1] for r in rows) else ""]
        )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        tables.append(one_line(query) + "\n" + "".join(f"  {line}\n" for line in lines))
    return "\n".join(tables)


def _cells(hit: Hit) -> list[str]:
    times = map(short_clock, (hit.start, hit.end))
    return [f"{hit.score:+.3f}", *times, one_line(str(hit.video)), one_line(hit.caption or "")]


def as_json(hits: Sequence[Hit]) -> str:
    """Return a list, with a line for each hit."""
    entries = ({k: v for k, v in asdict(hit).items() if v is not None} for hit in hits)
    lines = (json.dumps(entry, default=str) for entry in entries)
    return "[" + ",".join(f"\n {line}" for line in lines) + "\n]\n"


def as_page(hits: Sequence[Hit], searched: Path, place: Path, timeout: float) -> str:
    """Return a review page of the hits in the folder `searched`, which will lie in `place`."""
    moments = [Moment(hit.video, hit.start, hit.end, hit.query, hit.score) for hit in hits]
    source = CaptionFolder(searched) if is_caption_folder(searched) else searched
    with DecoderProcess(timeout) as decoder:
        return moments_page(moments, place, source, decoder)
