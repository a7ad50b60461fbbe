"""ELAN's tab-delimited export, with a column for each tier or a row for each annotation."""

import re
from collections.abc import Iterable, Iterator

from vidgraph.errors import VidgraphError
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.fields import Annotation, captions_of
from vidgraph.tables.layouts.grids import plain_cells, with_header
from vidgraph.tables.layouts.source import Entry, Source

_UNITS = ("ss.msec", "hh:mm:ss.ms", "msec")
_TIMES = {"start": "Begin Time", "end": "End Time"}
_ALIASES = {role: tuple(f"{name} - {unit}" for unit in _UNITS) for role, name in _TIMES.items()}
_NO_TIER = re.compile(r"(Begin Time|End Time|Duration) - .*|File( Path)?|")
_CLOCK, _SECONDS = r"\d\d:\d\d:\d\d\.\d{3}", r"\d+[.,]\d+"
_PARTICIPANT = rf"(?!{_CLOCK}|{_SECONDS})[^\t]*\t"
# A tier, a participant, the begin, end and duration, and the text.
_ROWS = [
    re.compile(
        rf"(?P<tier>[^\t]+)\t{who}(?P<start>{time})\t{others}(?P<end>{time})\t{others}"
        rf"(?:{time}\t{others}){{{durations}}}"
        r"(?P<text>[^\t]*)(?:\t(?P<file>[^\t]+\.eaf)(?:\t[^\t]*)?)?\t*"
    )
    for time, who, durations in (
        (_CLOCK, f"(?:{_PARTICIPANT})?", 1),
        (_SECONDS, f"(?:{_PARTICIPANT})?", 1),
        (_CLOCK, _PARTICIPANT, 0),
    )
    for others in (r"[\d.,]+\t\d+\t", r"[\d.,]+\t", "")  # The same time in other notations.
]


def tier_columns(source: Source, columns: Columns) -> list[Entry] | None:
    """Read an export with a header. Whoever names its other columns gets a plain table."""
    named = {role for role, names in columns.chosen.names.items() if names}
    head = source.text[:100_000]
    if not columns.text or named - {"caption", "prediction"}:
        return None
    if not any(heading in head for heading in _ALIASES["start"]):
        return None
    entries = with_header(source, Columns(("start", "end"), aliases=_ALIASES))
    return captions_of(_by_column(entries, source, columns), source, columns) if entries else None


def tier_rows(source: Source, columns: Columns) -> list[Entry] | None:
    """Read an export without a header, which is ELAN's default."""
    numbered = enumerate(source.text.split("\n"), 1)
    lines = [(n, line) for n, line in numbered if line.strip() and not line.startswith(('"#', "#"))]
    form = next(
        (form for form in _ROWS if lines and form.fullmatch(plain_cells(lines[0][1]))), None
    )
    if not (columns.text and form):
        return None
    annotations = []
    for number, line in lines:
        place = f"{source.path}, line {number}"
        if not (row := form.fullmatch(plain_cells(line))):
            raise VidgraphError(f"{place} is not a tier, its times and a text. Export it again.")
        clip = {"video": row["file"] or source.path.stem, "start": row["start"], "end": row["end"]}
        annotations.append(Annotation(place, clip, {row["tier"]: row["text"]}))
    return captions_of(annotations, source, columns)


def _by_column(entries: Iterable[Entry], source: Source, columns: Columns) -> Iterator[Annotation]:
    for entry in entries:
        cells, clip = entry.cells, {"video": source.path.stem}
        for role, own in columns.by_name(entry.headings).items():
            if role in ("video", "split", "boxes"):
                clip[role] = cells.pop(entry.headings[own[0]])
        for role, headings in _ALIASES.items():
            heading = next((heading for heading in headings if heading in cells), role)
            time = cells.get(heading, "")
            clip[role] = f"{time}e-3" if heading.endswith(" msec") and time.isdigit() else time
        tiers = {name: text for name, text in cells.items() if not _NO_TIER.fullmatch(name)}
        yield Annotation(entry.place, clip, tiers)
