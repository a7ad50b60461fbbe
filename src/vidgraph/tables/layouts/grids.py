"""Tables in delimited text, and what they share with workbooks: rows under a header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import from_csv
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.source import Entry, Source
from vidgraph.tables.names import is_video

HEADER_WITHIN_ROWS = 100
_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_NAMES_A_COLUMN = re.compile(r"(?i)[a-z_ ]*(id|url|name|file|path|video|clip|key|link)")
_SHEET_ERRORS = frozenset(["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"])


def with_header(source: Source, columns: Columns) -> Iterator[Entry] | None:
    """The separator is the one under which a row names the required columns."""
    text, path = source.text, source.path
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    lines = text.split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS]
    for skipped, line in enumerate(lines):
        for separator in declared[1] if declared else _SEPARATORS:
            if columns.are_in([cell.strip() for cell in _cells(line, separator)]):
                source.header = f"{path}, row {skipped + 1}"
                source.remarks.append(f"Separated by {_SEPARATORS.get(separator, repr(separator))}")
                rows = _split_rows(text.split("\n", skipped)[-1], separator, path, skipped + 1)
                return under_header(rows, str(path), skipped + 1, columns, separator)
    return None


def headerless(source: Source, columns: Columns) -> Iterator[Entry] | None:
    """As RMN's, SwinBERT's and TGIF's files."""
    numbered = enumerate(source.text.split("\n"), 1)
    rows = [(number, _two_cells(line)) for number, line in numbered if line.strip()]
    if not (rows and columns.text) or any(len(cells) != 2 for _, cells in rows):
        return None
    name, text = rows[0][1]
    if is_video(re.sub(r"#\d+$", "", text)) or (
        _NAMES_A_COLUMN.fullmatch(name) and len(text.split()) <= 2
    ):
        return None
    headings = ("video", columns.text)
    return (Entry(f"{source.path}, line {number}", headings, cells) for number, cells in rows)


def flickr_tokens(source: Source, columns: Columns) -> list[Entry] | None:
    """Read lines such as `a.jpg#0`, a tab and a caption. The number counts a picture's captions."""
    if not re.match(r'\s*[^\t\n]+\.\w+#\d+"? *\t', source.text):
        return None
    return [
        Entry(place, headings, (re.sub(r"#\d+$", "", name), text))
        for place, headings, (name, text) in headerless(source, columns) or ()
    ] or None


def _two_cells(line: str) -> list[str]:
    """A spreadsheet quotes a cell that holds a comma or a quote, and may add empty ones."""
    cells = [cell.strip() for cell in line.split("\t")]
    cells = cells if any(cells[2:]) else cells[:2]
    return [*map(unquoted, cells)]


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def plain_cells(line: str) -> str:
    """Return a line of cells between tabs, without their quotes and outer spaces."""
    return "\t".join(unquoted(cell.strip()) for cell in line.split("\t"))


def first_cells(text: str) -> list[str]:
    line = next((line for line in text.split("\n", HEADER_WITHIN_ROWS) if line.strip()), "")
    return max((_cells(line.partition("\n")[0], mark) for mark in _SEPARATORS), key=len)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _split_rows(text: str, separator: str, path: Path, first: int) -> Iterator[list[str]]:
    text = re.sub(r'" +$', '"', text, flags=re.MULTILINE)
    # Programs often write TSV without quoting, so that a quote is just a character.
    literal = separator == "\t" and re.search(r'(?:^|\t)"[^"\t\n]*"[^"\t\n]', text, re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    swallowed_row = re.compile(rf"\n[^\s{re.escape(separator)}]+{re.escape(separator)}\S")
    number = first
    try:
        for row in reader:
            if any("\n" in cell and swallowed_row.search(cell) for cell in row):
                raise csv.Error("it runs on into the next row")
            yield row
            number += 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise VidgraphError(
                f"{path}, row {number}: a cell is longer than {csv.field_size_limit():,} "
                "characters. Shorten it, or close the quote that it starts with."
            ) from error
        raise VidgraphError(
            f"{path}, row {number}: a cell starts with a quote but does not end with one. "
            'Put the whole cell in quotes and double those inside: "a ""big"" dog".'
        ) from error


def under_header(
    rows: Iterable[list[str]], source: str, first: int, columns: Columns, separator: str = ""
) -> Iterator[Entry]:
    """`rows` starts with the header, which is row `first`."""
    stripped = ([from_csv(cell.strip()) for cell in row] for row in rows)
    header = next(stripped)
    named = [at for own in columns.by_name(header).values() for at in own]
    width = max(at for at, heading in enumerate(header) if heading) + 1
    # A stray separator may push a caption's end into an ignored last column that was empty.
    ends_unread = separator and width - 1 not in named
    headings, shifted, any_regular = tuple(header[:width]), "", False
    for number, row in enumerate(stripped, first + 1):
        if row == header:  # Files joined end to end repeat it.
            continue
        place = f"{source}, row {number}"
        if separator and any(row[width:]):
            raise _too_many_cells(place, separator)
        if ends_unread and len(row) > len(header) and row[width - 1]:
            shifted = shifted or place
        any_regular |= len(row) == len(header) and any(row)
        cells = row[:width] + [""] * (width - len(row))
        if errors := _SHEET_ERRORS.intersection(cells[at] for at in named):
            raise VidgraphError(
                f"{place} holds the spreadsheet error {min(errors)}. Format the column as Text "
                "and type the cell again: a name that starts with - or = is taken for a formula."
            )
        if any(cells):
            yield Entry(place, headings, cells)
    if shifted and any_regular:
        raise _too_many_cells(shifted, separator)


def _too_many_cells(place: str, separator: str) -> VidgraphError:
    return VidgraphError(
        f"{place} has more cells than the header names. If a cell holds {separator!r}, "
        "put the cell in double quotes; if it is another column, name it in the header."
    )
