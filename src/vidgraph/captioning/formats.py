"""Writes captions as text, JSON, CSV, SRT or WebVTT. Names and captions stay text in each."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Sequence

from vidgraph.captioning.results import CaptionedSegment
from vidgraph.io.escaping import for_csv, one_line

_WORD_JOINER = "\u2060"


def clock(seconds: float, decimal_mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    whole = f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d}"
    return f"{whole}{decimal_mark}{milliseconds % 1000:03d}"


def short_clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def as_text(segments: Sequence[CaptionedSegment]) -> str:
    return "".join(
        f"{one_line(s.video)} [{short_clock(s.start)}-{short_clock(s.end)}] {one_line(s.caption)}\n"
        for s in segments
    )


def as_json(segments: Sequence[CaptionedSegment]) -> str:
    """A line for each caption."""
    entries = [
        vars(s) | {"objects": [{"word": o.word, "time": o.time, "box": o.box} for o in s.objects]}
        for s in segments
    ]
    text = "[" + ",".join(f"\n {json.dumps(e, ensure_ascii=False)}" for e in entries) + "\n]\n"
    return text.encode(errors="backslashreplace").decode()  # A name that isn't UTF-8 gets \u.


def as_csv(segments: Sequence[CaptionedSegment]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["video", "start", "end", "caption"])
    writer.writerows([for_csv(s.video), s.start, s.end, for_csv(s.caption)] for s in segments)
    return stream.getvalue()


def as_srt(segments: Sequence[CaptionedSegment]) -> str:
    """SRT has no escapes, so an invisible character breaks what players would take for markup."""
    return "".join(
        f"{number}\n{clock(s.start, ',')} --> {clock(s.end, ',')}\n"
        + re.sub(r"[<{\\]|--(?=>)", rf"\g<0>{_WORD_JOINER}", one_line(s.caption))
        + "\n\n"
        for number, s in enumerate(_spoken(segments), 1)
    )


def as_vtt(segments: Sequence[CaptionedSegment]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{clock(s.start)} --> {clock(s.end)}\n{html.escape(one_line(s.caption), quote=False)}\n\n"
        for s in _spoken(segments)
    )


def _spoken(segments: Sequence[CaptionedSegment]) -> list[CaptionedSegment]:
    """A cue without text would run into the next."""
    return [segment for segment in segments if one_line(segment.caption)]


FORMATS: dict[str, Callable[[Sequence[CaptionedSegment]], str]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_csv,
    "srt": as_srt,
    "vtt": as_vtt,
}
