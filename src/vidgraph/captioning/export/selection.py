"""Chooses the segments that become clips, and gives each its name, span and caption."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from vidgraph.captioning.export.edges import Trimmer
from vidgraph.captioning.export.options import LEFT_OUT, PICTURE
from vidgraph.captioning.export.timing import ROUNDING
from vidgraph.captioning.folder.folder import FolderVideo
from vidgraph.captioning.names import candidate_names
from vidgraph.captioning.writers.reviewed import ReviewedSegment
from vidgraph.io.escaping import one_line
from vidgraph.tables.names import clip_stem
from vidgraph.video.index import Span
from vidgraph.video.picture_files import is_pictures
from vidgraph.video.scan.camera import MOVING, STATIC, camera_move
from vidgraph.video.scan.flags import BLANK, DUPLICATE, FROZEN, Originals, flags_of
from vidgraph.video.scan.record import Scan

UNCHECKED, UNCAPTIONED, TRANSITION, SHORT = "unchecked", "uncaptioned", "transition", "short"
# Hugging Face's loaders take a file with one of these in its name for a split. They then load only
# such files, and without their captions. Capitals don't count.
_SPLIT_WORD = re.compile(
    r"(?<![^-_0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-_0-9])"
)
_LONGEST_STEM = 40  # Characters, each of up to four bytes.


@dataclass(frozen=True)
class Clip:
    name: str  # Of its files, without an extension.
    span: Span
    caption: str


@dataclass(frozen=True)
class Dropped:
    """A segment that is not exported."""

    video: Path
    start: float
    end: float
    reason: str
    original: str = ""  # What a duplicate repeats, unless the caption folder had flagged it.


@dataclass
class Selector:
    """Takes the videos in a fixed order, since only the first of several duplicates is kept."""

    keep: frozenset[str]
    checked: bool
    min_seconds: float
    max_seconds: float | None
    prefix: str
    camera: bool
    dropped: list[Dropped] = field(default_factory=list)
    trimmed: int = 0
    shortened: int = 0
    with_cuts: int = 0
    _originals: Originals = field(default_factory=Originals)
    _names: set[str] = field(default_factory=set)

    def clips(self, video: FolderVideo, scan: Scan) -> Iterator[Clip]:
        trim, is_picture = Trimmer(scan), len(scan.steps) == 1 and is_pictures(video.path)
        for segment in _measured(video.all_segments, scan):
            whole = Span(segment.start, segment.end)
            span, original = trim(whole), ""
            reason = self._reason(segment, is_picture, span)
            if not reason and DUPLICATE not in self.keep and BLANK not in segment.flags:
                # Leaving out a shot leaves out its repeats, but for one that a person accepted.
                if DUPLICATE in segment.flags and not segment.checked:
                    reason = DUPLICATE
                elif first := self._originals.find_or_add(video.name, scan, whole):
                    reason = DUPLICATE
                    original = f"{first.video} at {first.span.start:.1f} s"
            if reason or not span:
                self.dropped.append(
                    Dropped(video.path, whole.start, whole.end, reason or TRANSITION, original)
                )
                continue
            self.trimmed += max(span.start - whole.start, whole.end - span.end) > 2 * ROUNDING
            if self.max_seconds and (excess := span.end - span.start - self.max_seconds) > ROUNDING:
                start = round(span.start + excess / 2, 3)
                span = Span(start, round(start + self.max_seconds, 3))
                segment = replace(segment, camera=camera_move(scan, span))
                self.shortened += 1
            self.with_cuts += trim.has_several_shots(span)
            yield Clip(self._name(video, whole), span, self._caption(segment))

    def _reason(self, segment: ReviewedSegment, is_picture: bool, span: Span | None) -> str | None:
        """Return the first reason to leave the segment out, other than its being a duplicate."""
        applies = {
            LEFT_OUT: segment.left_out,
            BLANK: BLANK in segment.flags,
            FROZEN: FROZEN in segment.flags,
            PICTURE: is_picture,
            UNCHECKED: self.checked and not segment.checked,
            UNCAPTIONED: not any(map(str.isalnum, segment.caption or segment.draft)),
            TRANSITION: span is None,
            SHORT: span and span.end - span.start < self.min_seconds - 2 * ROUNDING,
        }
        return next((why for why, holds in applies.items() if holds and why not in self.keep), None)

    def _name(self, video: FolderVideo, segment: Span) -> str:
        """Return a name that stays, whichever other clips and options an export has."""
        stem = re.sub(r"[^\w-]+", "_", clip_stem(video.path.name))[:_LONGEST_STEM].strip("-_")
        stem = _SPLIT_WORD.sub(lambda word: word[0].capitalize(), stem) or "clip"
        times = (f"{round(1000 * time):07d}" for time in (segment.start, segment.end))
        names = candidate_names("-".join([stem, video.content[:8], *times]))
        name = next(name for name in names if name.casefold() not in self._names)
        self._names.add(name.casefold())
        return name

    def _caption(self, segment: ReviewedSegment) -> str:
        caption = one_line(segment.caption or segment.draft)
        if self.camera and (move := _camera_clause(str(segment.camera))) not in caption.lower():
            caption += f"{'.' if caption[-1].isalnum() else ''} The {move}."
        return one_line(f"{self.prefix} {caption}")


def _measured(segments: list[ReviewedSegment], scan: Scan) -> list[ReviewedSegment]:
    """Return the segments with their flags and camera moves, which those of version 0.2 lack."""
    if all(segment.camera for segment in segments):
        return segments
    spans = [Span(segment.start, segment.end) for segment in segments]
    return [
        replace(segment, flags=flags, camera=camera_move(scan, span))
        for segment, span, flags in zip(segments, spans, flags_of(scan, spans), strict=True)
    ]


def _camera_clause(move: str) -> str:
    return f"camera is {move}" if move in (STATIC, MOVING) else f"camera {move.replace(' ', 's ')}"
