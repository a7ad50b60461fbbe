"""Tables with a header row: delimited text and Excel workbooks."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from vidgraph.corpus.columns import Columns
from vidgraph.errors import VidgraphError
from vidgraph.io.text import MAX_FILE_BYTES

Record = tuple[str, dict[str, str]]  # A row's place, and its cells by column.
HEADER_WITHIN_ROWS = 100
_SEPARATORS = "\t,;|"
_SHEET_ERRORS = frozenset(["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"])


def delimited_records(text: str, path: Path, columns: Columns) -> Iterator[Record]:
    """The separator is the one under which a row names the required columns."""
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    lines = text.split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS]
    for skipped, line in enumerate(lines):
        for separator in declared[1] if declared else _SEPARATORS:
            headings = next(csv.reader([line[:100_000]], delimiter=separator), [])
            if columns.are_in(headings):
                body = text.split("\n", skipped)[-1]
                rows = _split_rows(body, separator, path, skipped + 1)
                return _records(rows, str(path), skipped + 1, columns, separator)
    raise columns.not_found(str(path), [next((line for line in lines if line.strip()), "")])


def _split_rows(text: str, separator: str, path: Path, first: int) -> Iterator[list[str]]:
    text = re.sub(r'" +$', '"', text, flags=re.MULTILINE)
    # Programs often write TSV without quoting, so that a quote is just a character.
    unquoted = separator == "\t" and re.search(r'(?:^|\t)"[^"\t\n]*"[^"\t\n]', text, re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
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


def _records(
    rows: Iterable[list[str]], source: str, first: int, columns: Columns, separator: str = ""
) -> Iterator[Record]:
    """`rows` starts with the header, which is row `first`."""
    stripped = ([cell.strip() for cell in row] for row in rows)
    header = next(stripped)
    positions = columns.find(header, f"{source}, row {first}")
    width = max(at for at, heading in enumerate(header) if heading) + 1
    # A stray separator may push a caption's end into an ignored last column that was empty.
    ends_unread = separator and width - 1 not in positions.values()
    shifted, any_regular = "", False
    for number, row in enumerate(stripped, first + 1):
        if row == header:  # Files joined end to end repeat it.
            continue
        place = f"{source}, row {number}"
        if separator and any(row[width:]):
            raise _too_many_cells(place, separator)
        if ends_unread and len(row) > len(header) and row[width - 1]:
            shifted = shifted or place
        any_regular |= len(row) == len(header) and any(row)
        cells = {name: row[at] if at < len(row) else "" for name, at in positions.items()}
        if errors := _SHEET_ERRORS.intersection(cells.values()):
            raise VidgraphError(
                f"{place} holds the spreadsheet error {min(errors)}. Format the column as Text "
                "and type the cell again: a name that starts with - or = is taken for a formula."
            )
        if any(cells.values()):
            yield place, cells
    if shifted and any_regular:
        raise _too_many_cells(shifted, separator)


def _too_many_cells(place: str, separator: str) -> VidgraphError:
    return VidgraphError(
        f"{place} has more cells than the header names. If a cell holds {separator!r}, "
        "put the cell in double quotes; if it is another column, name it in the header."
    )


def workbook_records(data: bytes, path: Path, columns: Columns) -> Iterator[Record]:
    """Reads the one visible sheet that has the required columns."""
    sheets = _sheets(data, path)
    found: dict[str, int] = {}
    for name, rows in sheets.items():
        for at, row in enumerate(rows[:HEADER_WITHIN_ROWS]):
            if columns.are_in(row):
                found.setdefault(name, at)
    if not found:
        first_row = next((row for rows in sheets.values() for row in rows if any(row)), [])
        raise columns.not_found(str(path), first_row)
    if len(found) > 1:
        raise VidgraphError(
            f"{path}: the sheets {' and '.join(found)} each hold a table. "
            "Put all rows on one sheet, or hide the others."
        )
    [(name, at)] = found.items()
    source = f'{path}, sheet "{name}"' if len(sheets) > 1 else str(path)
    return _records(sheets[name][at:], source, at + 1, columns)


def _sheets(data: bytes, path: Path) -> dict[str, list[list[str]]]:
    try:
        import openpyxl
    except ModuleNotFoundError:  # Plain Snakemake plans in a Python that has nothing of ours.
        raise VidgraphError(
            f"{path}: Excel files need openpyxl. `pip install openpyxl`, or save the table as CSV."
        ) from None

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > MAX_FILE_BYTES:
            limit = f"the limit of {MAX_FILE_BYTES >> 20} MB"
            raise VidgraphError(f"{path} unpacks to more than {limit}. Save the table as CSV.")
        with warnings.catch_warnings(action="ignore"):  # About styles that it does not know.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return {s.title: _sheet_rows(s) for s in book.worksheets if s.sheet_state == "visible"}
    except VidgraphError:
        raise
    except Exception as error:  # openpyxl passes on whatever the zip and XML readers raise.
        raise VidgraphError(
            f"{path} is damaged, or is not an xlsx workbook. Save it again as xlsx or CSV."
        ) from error


def _sheet_rows(sheet: Any) -> list[list[str]]:
    excel_rows = 1 << 20
    sheet.reset_dimensions()  # Some programs state a wrong size.
    return [[_as_shown(cell) for cell in row] for row in islice(sheet.iter_rows(), excel_rows)]


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        # Excel stores a typed 1:30 as an hour and a half, and shows it as typed.
        if not seconds and "s" not in cell.number_format.lower():
            return f"{int(minutes) // 60}:{int(minutes) % 60:02d}"
        return f"{int(minutes)}:{seconds:06.3f}"
    if type(value) in (int, float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else str(value)
