"""Reads `captions.csv`, a person's corrections, as the review page or a spreadsheet saved it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import one_line
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import key_of
from vidgraph.tables.layouts.source import Source
from vidgraph.tables.table import Row, open_table

HASH_PREFIX = "sha256:"  # Without it, a spreadsheet would round a hash that looks like a number.
YES, NO = ("yes", "y", "x", "1", "true", "ok"), ("no", "n", "", "0", "false")
MIN_OVERLAP = 0.8  # Of a row and its segment, over their union. A new cut may move some frames.
ROUNDING_SECONDS = 0.051  # People copy times that are shown to a tenth of a second.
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


class _PlainColumns(Columns):
    text = ""  # So a caption that looks like a list of captions is not split.


def read_corrections(table: Path) -> list[Correction]:
    """Return the table's rows, or none if there is no table. A faulty row is an error."""
    if not table.exists() or not (source := Source(table)).text.strip():
        return []
    columns = _PlainColumns(_REQUIRED, _OPTIONAL)
    rows, headings = open_table(source, columns).rows, [*columns.chosen.seen]
    ours = {headings[at] for own in columns.by_name(headings).values() for at in own}
    # They are only kept, so their roles get names that mean nothing to the reader of tables.
    others = {f"kept {key_of(heading)}": heading for heading in headings if heading not in ours}
    if others:
        aliases = {**columns.aliases, **{role: (heading,) for role, heading in others.items()}}
        rows = open_table(source, _PlainColumns(_REQUIRED, (*_OPTIONAL, *others), aliases)).rows
    # Our times have three decimals, so without a decimal point `2,133` is not in the thousands.
    comma = not any(re.search(r"\.\d+$", row[time]) for row in rows for time in ("start", "end"))
    return [_correction(replace(row, decimal_comma=comma), others) for row in rows]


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
    kept = tuple((heading, row[role]) for role, heading in others.items() if row[role])
    return Correction(
        row.place, row["video"], start, end, caption, checked in YES, draft, content, kept
    )
