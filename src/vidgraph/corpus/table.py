"""Reads a table in CSV, TSV, JSON, JSON Lines or xlsx. Its kind is told from its content."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vidgraph.corpus.columns import ALIASES, Aliases, Columns
from vidgraph.corpus.table_grid import delimited_records, workbook_records
from vidgraph.corpus.table_json import json_records, looks_like_json
from vidgraph.errors import VidgraphError
from vidgraph.io.text import decode, read_bytes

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


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), aliases: Aliases = ALIASES
) -> list[Row]:
    """The rows that are not empty, under the given column names. Other columns are ignored."""
    columns = Columns(required, optional, aliases)
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise VidgraphError(
            f"{path} is an old .xls workbook, or has a password. Save it as plain xlsx or CSV."
        )
    if data.startswith(b"PK\x03\x04"):
        reader = workbook_records(data, path, columns)
    elif looks_like_json(text := decode(data, path)):
        reader = json_records(text, path, columns)
    else:
        reader = delimited_records(text, path, columns)
    records = list(islice(reader, MAX_ROWS + 1))
    if len(records) > MAX_ROWS:
        raise VidgraphError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Use fewer.")
    times = (cells[name] for _, cells in records for name in ("start", "end") if name in cells)
    decimal_comma = any(map(_SURE_DECIMAL_COMMA.fullmatch, times))
    return [Row(place, cells, decimal_comma) for place, cells in records]


def parse_seconds(text: str, place: str, decimal_comma: bool = False) -> float | None:
    """Reads `75.5`, `75,5`, `75.5 s`, `1:15.5` or `0:01:15,500`. Empty text gives None."""
    if not (plain := unicodedata.normalize("NFKC", text).strip().lower()):
        return None
    plain = re.sub(r"(?<=\d) *(s|secs?|seconds?)$", "", plain)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}" if decimal_comma else r"[1-9]\d{0,2},\d{3}", plain):
        raise VidgraphError(
            f'{place}: in "{text}" the mark may start the decimals or group the thousands. '
            f"Write {re.sub('[.,]', '', plain)} or {plain}0."
        )
    if grouped := re.fullmatch(r"(\d{1,3})(?: |,(?=.*\.)|\.(?=.*,))(\d{3}([.,]\d+)?)", plain):
        plain = grouped[1] + grouped[2]
    plain = plain.replace(",", ".")
    if re.fullmatch(r"\d{1,6}(:[0-5]?\d){1,2}(\.\d+)?", plain):
        parts = reversed(plain.split(":"))
        return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 9)
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", plain) and math.isfinite(float(plain)):
        return float(plain)
    raise VidgraphError(
        f'{place}: "{text[:40]}" is not a time. Write seconds from 0 up (75.5), or mm:ss (1:15.5).'
    )
