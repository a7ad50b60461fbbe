"""Writes captions as text, JSON, JSON Lines, CSV, SRT or WebVTT. Users' text stays text."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vidgraph.captioning.writers.subtitles import joined, readable_cues
from vidgraph.errors import VidgraphError
from vidgraph.io.escaping import for_csv, name_for_csv, one_line
from vidgraph.predictions import GroundedWord, Prediction

_WORD_JOINER = "\u2060"


def clock(seconds: float, decimal_mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    whole = f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d}"
    return f"{whole}{decimal_mark}{milliseconds % 1000:03d}"


def short_clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def as_text(segments: Sequence[Prediction]) -> str:
    return "".join(
        f"{one_line(s.video)} [{short_clock(s.start)}-{short_clock(s.end)}] {one_line(s.caption)}\n"
        for s in segments
    )


def as_txt(segments: Sequence[Prediction]) -> str:
    return "".join(f"{one_line(s.caption)}\n" for s in segments)


def as_jsonl(segments: Sequence[Prediction]) -> str:
    text = "".join(f"{json.dumps(_entry(s), ensure_ascii=False)}\n" for s in segments)
    text = re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", text)  # Line ends too.
    return text.encode(errors="backslashreplace").decode()  # A name that isn't UTF-8 gets \u.


def as_json(segments: Sequence[Prediction]) -> str:
    """Write a list, with a line for each caption."""
    return "[" + ",".join(f"\n {line}" for line in as_jsonl(segments).splitlines()) + "\n]\n"


def _entry(segment: Prediction) -> dict[str, Any]:
    entry = {name: getattr(segment, name) for name in ("video", "start", "end", "caption")}
    measured = {"camera": segment.camera, "match": segment.match}
    if measured := {name: value for name, value in measured.items() if value is not None}:
        entry |= {"flags": segment.flags, **measured}
    entry["objects"] = [_object(named) for named in segment.objects or ()]
    return entry if segment.unsupported is None else entry | {"unsupported": segment.unsupported}


def _object(named: GroundedWord) -> dict[str, Any]:
    found = {"word": named.word, "time": named.time, "box": named.box}
    if named.phrase is None:
        return found
    track = [{"time": time, "box": box} for time, box in named.track]
    return found | {"phrase": named.phrase, "score": named.score, "track": track}


def as_csv(segments: Sequence[Prediction]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["video", "start", "end", "caption"])
    writer.writerows([name_for_csv(s.video), s.start, s.end, for_csv(s.caption)] for s in segments)
    return stream.getvalue()


def as_srt(segments: Sequence[Prediction], readable: bool = False) -> str:
    """SRT has no escapes, so an invisible character breaks what players would take for markup."""
    return "".join(
        f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n"
        + re.sub(r"[<{\\]|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)
        + "\n\n"
        for number, (start, end, text) in enumerate(_cues(segments, readable), 1)
    )


def as_vtt(segments: Sequence[Prediction], readable: bool = False) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{clock(start)} --> {clock(end)}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(segments, readable)
    )


def _cues(segments: Sequence[Prediction], readable: bool) -> list[tuple[float, float, str]]:
    """Leave out a cue without text, since it would run into the next."""
    if readable:
        cues = (cue for segment in joined(segments) for cue in readable_cues(segment))
        return [(start, end, "\n".join(lines)) for start, end, lines in cues]
    return [(s.start, s.end, one_line(s.caption)) for s in segments if one_line(s.caption)]


FORMATS: dict[str, Callable[[Sequence[Prediction]], str]] = {
    "text": as_text,
    "txt": as_txt,
    "json": as_json,
    "jsonl": as_jsonl,
    "csv": as_csv,
    "srt": as_srt,
    "vtt": as_vtt,
}
SUBTITLES = ("srt", "vtt")
PAGE = "html"  # The review page, which is of all videos together.


@dataclass(frozen=True)
class View:
    """How a job shows its captions."""

    format: str
    readable: bool = False  # Subtitles are joined, wrapped and split.

    def __post_init__(self) -> None:
        if self.format not in (known := [*FORMATS, PAGE]):
            raise VidgraphError(f"No format {self.format!r}. Choose from {', '.join(known)}.")

    def file_name(self, stem: str) -> str:
        return f"{stem}.{'txt' if self.format == 'text' else self.format}"

    def render(self, segments: Sequence[Prediction]) -> str:
        write: Any = FORMATS[self.format]
        return write(segments, self.readable) if self.format in SUBTITLES else write(segments)
