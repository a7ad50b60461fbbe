"""Reads `captions.csv`, a person's corrections, as the review page or a spreadsheet saved it."""

import re
from dataclasses import dataclass
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.source import Source
from vidgraph.tables.table import Row, open_table

HASH_PREFIX = "sha256:"  # Without it, a spreadsheet would round a hash that looks like a number.
_YES, _NO = ("yes", "y", "x", "1", "true", "ok"), ("no", "n", "", "0", "false")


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

    @property
    def is_untouched(self) -> bool:
        """Whether it only repeats a model's caption, which a later one may then replace."""
        return bool(self.draft) and self.caption == self.draft and not self.checked


class _PlainColumns(Columns):
    text = ""  # So a caption that looks like a list of captions is not split.


def read_corrections(table: Path) -> list[Correction]:
    """Return the table's rows, or none if there is no table. A faulty row is an error."""
    if not table.exists() or not (source := Source(table)).text.strip():
        return []
    columns = _PlainColumns(("video", "caption"), ("start", "end", "checked", "draft", "hash"))
    return [_correction(row) for row in open_table(source, columns).rows]


def _correction(row: Row) -> Correction:
    if not row["video"]:
        raise VidgraphError(f"{row.place}: `video` is empty. Name the video on every row.")
    if (checked := row["checked"].casefold()) not in (*_YES, *_NO):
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
    return Correction(row.place, row["video"], start, end, caption, checked in _YES, draft, content)
