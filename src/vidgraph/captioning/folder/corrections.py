"""Ties the rows of `captions.csv` to videos, by their content, and to segments, by their times."""

import logging
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

from vidgraph.cache.fingerprint import HASH_PREFIX
from vidgraph.captioning.folder.store import CORRECTIONS_FILE, Entry, FolderStore
from vidgraph.captioning.folder.table import (
    MIN_OVERLAP,
    ROUNDING_SECONDS,
    Correction,
    read_corrections,
)
from vidgraph.captioning.writers.reviewed import ReviewedSegment, reviewed
from vidgraph.errors import closest
from vidgraph.io.files import Format, digest
from vidgraph.io.records import read_record, write_record
from vidgraph.predictions import Prediction
from vidgraph.tables.names import NameMatcher, clip_stem, normal_name

log = logging.getLogger(__name__)
TIES_FORMAT = Format("caption-ties", 1)
_LISTED = 10


@dataclass(frozen=True)
class _Tie:
    """What a row meant when it was first read. It need not have a `hash` to say so itself."""

    video: str
    content: str
    copies: list[str]  # The labels of other videos with that content, which it did not mean.


@dataclass(frozen=True)
class _Ties:
    rows: dict[str, _Tie] = field(default_factory=dict)  # By a digest of the row.


class _Tied(NamedTuple):
    row: Correction
    path: str | None  # Of its video's entry. None if that has moved, so only its content tells.
    copies: list[str]


class Unused(NamedTuple):
    """A correction that applies to nothing."""

    row: Correction
    reason: str


class Corrections:
    """The table of a caption folder, as it was when this was built. The file is only read."""

    def __init__(self, store: FolderStore) -> None:
        self._store, self._ties_file = store, store.records / "ties.json"
        table = store.path / CORRECTIONS_FILE
        self.modified_ms = table.stat().st_mtime_ns // 10**6 if table.exists() else 0
        self.rows = read_corrections(table)
        # Whether any file of the folder may show a correction, also one that is now withdrawn.
        self.were_ever_made = bool(self.rows) or self._ties_file.exists()
        self._by_content: dict[str, list[_Tied]] = defaultdict(list)
        self._why_unused: dict[str, str] = {}  # By a row's place.
        if self.were_ever_made:
            self._tie_rows()

    def key(self, entry: Entry) -> str:
        """Return a digest of the video's corrections, which is empty if it has none."""
        rows = [row for row in self._rows_of(entry) if not row.is_untouched]
        return digest([(r.start, r.end, r.caption, r.checked) for r in rows]) if rows else ""

    def matched(self, entry: Entry, segments: Sequence[Prediction]) -> list[Correction | None]:
        """Return each segment's row, if it has one."""
        best: dict[int, tuple[tuple[bool, float], Correction]] = {}
        spans = _Spans(segments)
        for row in self._rows_of(entry):
            for place, overlap in spans.fitting(row):
                rank = (not row.is_untouched, overlap)
                if place not in best or rank >= best[place][0]:  # Of equal rows, the last counts.
                    best[place] = rank, row
        return [best[place][1] if place in best else None for place in range(len(segments))]

    def applied(self, entry: Entry, segments: Sequence[Prediction]) -> list[ReviewedSegment]:
        """Return all of a video's segments as its corrections leave them."""
        rows = self.matched(entry, segments) if self.key(entry) else [None] * len(segments)
        return [
            reviewed(segment, entry.label, row.caption, row.checked)
            if row and not row.is_untouched
            else reviewed(segment, entry.label)
            for segment, row in zip(segments, rows, strict=True)
        ]

    def kept(self, entry: Entry, segments: Sequence[Prediction]) -> list[ReviewedSegment]:
        """Return the corrected segments that are not left out."""
        return [segment for segment in self.applied(entry, segments) if not segment.left_out]

    def unused(self) -> list[Unused]:
        """Return the corrections that fit no segment of the latest captions, with the reasons."""
        if all(row.is_untouched for row in self.rows):
            return []
        used, reasons = set(), dict(self._why_unused)
        for entry in self._store.captioned():
            if self.key(entry):
                segments = self._store.latest(entry)
                matched, spans = self.matched(entry, segments), _Spans(segments)
                used |= {row for row in matched if row}
                for row in self._rows_of(entry):
                    if not (fitting := spans.fitting(row)):
                        reasons[row.place] = spans.why_not(row)
                    elif (other := matched[fitting[0][0]]) and other.caption != row.caption:
                        number = other.place.rpartition(", ")[2]
                        reasons[row.place] = f"{number} is for the same segment. Remove one."
                    else:
                        used.add(row)
        unknown = "its video has no captions here. Caption it into this folder, or remove the row."
        left = (row for row in self.rows if row not in used and not row.is_untouched)
        return [Unused(row, reasons.get(row.place, unknown)) for row in left]

    def _rows_of(self, entry: Entry) -> list[Correction]:
        tied = self._by_content.get(entry.content, [])
        moved = [one.row for one in tied if one.path is None and entry.label not in one.copies]
        return moved + [one.row for one in tied if one.path == entry.path]

    def _tie_rows(self) -> None:
        earlier = read_record(self._ties_file, TIES_FORMAT, _Ties) or _Ties()
        by_name = {tie.video: tie.content for tie in earlier.rows.values()}
        videos, ties = _Videos(self._store), _Ties()
        # A row under another name can't mean a video that the table also has under its own.
        listed: dict[str, set[str]] = defaultdict(set)  # Their labels, by content.
        for row in self.rows:
            for entry in videos.having(row.content, row.video) if row.content else ():
                listed[row.content].add(entry.label)
        for number, row in enumerate(self.rows):
            key = (
                ""
                if row.is_untouched
                else digest([row.video, row.start, row.end, row.caption, row.content])
            )
            tie, named = earlier.rows.get(key), videos.named(row.video)
            if row.content or tie:
                content = tie.content if tie else row.content
            elif named:
                content = _captioned_content(named[0]) if len(named) == 1 else ""
            else:
                content = by_name.get(row.video, "")
            if not content:
                self._why_unused[row.place] = videos.why_not(row.video, named)
                continue
            if not row.content:
                self.rows[number] = row = replace(row, content=content)
            own = videos.having(content, row.video)
            copies = tie.copies if tie else [] if own else sorted(listed[content])
            if len(own) == 1:
                copies = [e.label for e in videos.with_content[content] if e is not own[0]]
            elif len(named) == 1 and named[0].content != content:
                self._why_unused[row.place] = (
                    f'"{row.video}" is not the video that it was written for. Remove the '
                    f"row, or give it the `hash` {HASH_PREFIX}{named[0].content}."
                )
            path = own[0].path if len(own) == 1 else None
            self._by_content[content].append(_Tied(row, path, copies))
            if key:
                ties.rows[key] = _Tie(row.video, content, copies)
        if ties != earlier and self._store.is_writable():
            with self._store.lock():
                write_record(self._ties_file, TIES_FORMAT, ties)


def warn_of(unused: Sequence[Unused]) -> None:
    for row, reason in unused[:_LISTED]:
        log.warning("%s is not applied: %s", row.place, reason)
    if more := unused[_LISTED:]:
        log.warning("%d more rows are not applied. The review page lists them all.", len(more))


def _captioned_content(entry: Entry) -> str:
    """Return the content whose captions a person can have seen."""
    return entry.content if entry.result_key else entry.replaced or entry.content


class _Videos:
    """The folder's videos, by every name under which a person may have seen them."""

    def __init__(self, store: FolderStore) -> None:
        entries = store.entries()
        self.present = {entry.path for entry in entries if store.absolute(entry.path).exists()}
        self.named = cache(self._named)  # A video has a row for each segment.
        self._by_path = {str(store.absolute(entry.path)): entry for entry in entries}
        self._names = store.names(entries)
        self._exactly: dict[str, dict[str, Entry]] = defaultdict(dict)
        self.with_content: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self.with_content[entry.content].append(entry)
            for name in map(normal_name, (self._names[entry.path], entry.label)):
                for form in (name, clip_stem(name)):
                    self._exactly[form][entry.path] = entry

    @cached_property
    def _matcher(self) -> NameMatcher:
        return NameMatcher(self._by_path)

    def _named(self, typed: str) -> list[Entry]:
        """Return the videos that the name fits best. One that is gone comes second."""
        found = [*self._exactly.get(normal_name(typed), {}).values()]
        found = found or [self._by_path[path] for path in self._matcher.matches(typed)]
        return [entry for entry in found if entry.path in self.present] or found

    def having(self, content: str, typed: str) -> list[Entry]:
        """Return the videos of this name that are there, and have this content."""
        return [e for e in self.named(typed) if e.content == content and e.path in self.present]

    def why_not(self, typed: str, named: Sequence[Entry]) -> str:
        if named:
            one, other = (self._names[entry.path] for entry in named[:2])
            return f'"{typed}" fits both {one} and {other}. Write its folder and extension too.'
        # Finding the closest name reads every name, so only a small folder gets the hint.
        hint = closest(typed, self._names.values()) if len(self._names) <= 500 else ""
        return f'there is no video "{typed}" in this folder{hint}. Correct the name.'


class _Spans:
    """Finds a video's segments by their times."""

    def __init__(self, segments: Sequence[Prediction]) -> None:
        self._segments = segments
        self._order = sorted(range(len(segments)), key=lambda place: segments[place].start)
        self._starts = [segments[place].start for place in self._order]
        self._end = max((segment.end for segment in segments), default=0.0)

    def fitting(self, row: Correction) -> list[tuple[int, float]]:
        """Return the places of the segments that the row is about, each with its overlap."""
        start, end = self._span(row)
        reach = (end - start) * (1 / MIN_OVERLAP - 1) + ROUNDING_SECONDS
        near = bisect_left(self._starts, start - reach), bisect_right(self._starts, start + reach)
        found = [(place, self._overlap(place, start, end)) for place in self._order[slice(*near)]]
        most = max((overlap for _, overlap in found), default=0.0)
        if most >= MIN_OVERLAP and (row.caption or row.end is not None):
            return [(place, overlap) for place, overlap in found if overlap == most]
        # Footage that is left out stays out, however it is cut.
        inside = (place for place in self._order if self._lies_in(place, start, end))
        return [] if row.caption else [(place, 0.0) for place in inside]

    def why_not(self, row: Correction) -> str:
        start, end = self._span(row)
        one = min(self._segments, key=lambda s: abs(s.start - start) + abs(s.end - end))
        return (
            f'"{row.video}" has no segment from {start:g} to {end:g} s (closest: {one.start:g} to '
            f"{one.end:g} s). Correct the times, or remove the row."
        )

    def _span(self, row: Correction) -> tuple[float, float]:
        return row.start or 0.0, self._end if row.end is None else row.end

    def _lies_in(self, place: int, start: float, end: float) -> bool:
        one = self._segments[place]
        return min(one.end, end) - max(one.start, start) >= MIN_OVERLAP * (one.end - one.start)

    def _overlap(self, place: int, start: float, end: float) -> float:
        one = self._segments[place]
        union = max(one.end, end) - min(one.start, start)
        overlap = (min(one.end, end) - max(one.start, start)) / union if union > 0 else 1.0
        rounded = max(abs(one.start - start), abs(one.end - end)) <= ROUNDING_SECONDS
        return max(overlap, MIN_OVERLAP) if rounded else overlap
