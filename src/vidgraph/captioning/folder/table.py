"""Reads `captions.csv`, a person's corrections, as the review page or a spreadsheet saved it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from vidgraph.cache.fingerprint import HASH_PREFIX
from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.grids import with_header
from vidgraph.tables.layouts.source import Entry, Source
from vidgraph.tables.table import Row

YES, NO = ("yes", "y", "x", "1", "true", "ok"), ("no", "n", "", "0", "false")
MIN_OVERLAP = 0.8  # Of a row and its segment, over their union. A new cut may move some frames.
ROUNDING_SECONDS = 0.051  # People copy times that are shown to a tenth of a second.
TIME_LIKE = r"[\[(]?\d[-–\d\s:.,;s\])]*"  # A time, or a start and an end.
_REQUIRED, _OPTIONAL = ("video", "caption"), ("start", "end", "checked", "draft", "hash")


@dataclass(frozen=True)
class Correction:
    """A row of the table."""

    place: str
    video: str
    start: float | None
    end: float | None
    caption: str  # Empty leaves the segment out.
    checked: bool
    draft: str  # The model's caption when the row was saved, if the row says.
    content: str  # The video's content hash, if that is known.
    others: tuple[tuple[str, str], ...]  # Its cells in columns that a person added, by heading.

    @property
    def is_untouched(self) -> bool:
        """Whether it only repeats a model's caption, which a later one may then replace."""
        return bool(self.draft) and self.caption == self.draft and not self.checked


def read_corrections(table: Path) -> list[Correction]:
    """Return the table's rows, or none if there is no table. A faulty row is an error."""
    if not table.exists() or not (source := Source(table)).text.strip():
        return []
    columns = Columns(_REQUIRED, _OPTIONAL)
    if (entries := with_header(source, columns)) is None:
        raise VidgraphError(
            f"{table}: no header names the columns `video` and `caption`. "
            "Save it as CSV, with the header video,start,end,caption."
        )
    rows = [_split(entry, columns, source.header) for entry in entries]
    # Our times have three decimals, so without a decimal point `2,133` is not in the thousands.
    comma = not any(re.search(r"\.\d+$", row[time]) for row, _ in rows for time in ("start", "end"))
    return [_correction(replace(row, decimal_comma=comma), others) for row, others in rows]


def _split(entry: Entry, columns: Columns, header: str) -> tuple[Row, dict[str, str]]:
    """Return a row's cells by role, and its filled cells in a person's own columns by heading."""
    headings = [heading or f"column {at + 1}" for at, heading in enumerate(entry.headings)]
    if len(cells := dict(zip(headings, entry.values, strict=True))) < len(headings):
        twice = max(headings, key=headings.count)
        raise VidgraphError(f'{header}: two columns are named "{twice}". Rename one.')
    ours = {role: cells.pop(headings[own[0]]) for role, own in columns.by_name(headings).items()}
    times = [heading for heading, cell in cells.items() if re.fullmatch(TIME_LIKE, cell)]
    if times and not {"start", "end"} <= ours.keys():  # Or the row would be for the whole video.
        raise VidgraphError(
            f'{header}: "{times[0]}" may hold times. Give the table the columns `start` and '
            "`end`, in seconds, or empty for whole videos."
        )
    return Row(entry.place, ours), {heading: cell for heading, cell in cells.items() if cell}


def _correction(row: Row, others: dict[str, str]) -> Correction:
    if not row["video"]:
        raise VidgraphError(f"{row.place}: `video` is empty. Name the video on every row.")
    if (checked := row["checked"].casefold()) not in (*YES, *NO):
        raise VidgraphError(f'{row.place}: `checked` is "{row["checked"][:40]}". Write yes or no.')
    content = row["hash"].lower().removeprefix(HASH_PREFIX)
    if not re.fullmatch("([0-9a-f]{16})?", content):
        raise VidgraphError(
            f'{row.place}: "{row["hash"][:40]}" is not a video\'s hash. Empty that cell.'
        )
    start, end = row.seconds("start"), row.seconds("end")
    if end is not None and end <= (start or 0):
        raise VidgraphError(
            f'{row.place}: the end "{row["end"]}" is not after the start. Correct the times.'
        )
    caption, draft = one_line(row["caption"]), one_line(row["draft"])
    kept = tuple(others.items())
    return Correction(
        row.place, row["video"], start, end, caption, checked in YES, draft, content, kept
    )
