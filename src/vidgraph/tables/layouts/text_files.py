"""Files that hold one video's captions, and are named for it: subtitles, and plain text."""

import csv
import html
import io
import re
from collections.abc import Iterator
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.grids import plain_cells
from vidgraph.tables.layouts.source import Entry, Source

_MARKUP = re.compile(r"</?(?:[biu]|font|c|v|lang|ruby|rt)\b[^<>]*>|<[\d:.]+>|\{\\[^}]*\}", re.I)
_LANGUAGE = re.compile(r"\.(?:[a-z]{2}|eng)(?:[-_]\w+)?$")
_TIMING = re.compile(r" *(\d+:){1,2}\d+[.,]\d{3} *--> *(\d+:){1,2}\d+[.,]\d{3}")
# A blank line, a heading, a label, a line that announces a list, or a model's markup.
_STRUCTURE = re.compile(
    r"\n[^\S\n]*\n|^#+ |^\*\*[^*\n]+(?::\*\*|\*\*:|\*\* *$)|: *\n|^(?i:assistant)(?::|$)|</think>"
    r"|\n(?:Subject|Action|Setting|Scene|Background|Camera|Lighting|Style|Mood|Audio|Tags): ",
    re.MULTILINE,
)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]) ")
# Audacity's labels, and what Whisper prints.
_TIMED_LINE = re.compile(r"\[?(\d[\d:.,]*)(?:\t| --> )(\d[\d:.,]*)(?:\t|\] +)(.+)")
_TIME_CELLS = re.compile(r'\d"?\t"?\d[\d:.,]*"?\t')
# Audacity's labels, saved again as CSV. Captions may start with "1,000,000" or "3,2,1,".
_CSV_TIMES = re.compile(
    r'(?:"?\d[\d.,]*"?;){2}|(?!\d{1,3}(?:,\d{3}){2}|\d,\d,\d,)(?:\d[\d.]*,|"\d[\d.,]*",){2}'
)
_WRAPPED_AT = 60  # Characters.


def video_of(subtitles: Path) -> str:
    """Of `a.srt`, and of `a.en.vtt`."""
    return _LANGUAGE.sub("", subtitles.stem)


def cues(source: Source, columns: Columns) -> Iterator[Entry] | None:
    if re.match(r"\s*WEBVTT", source.text):
        return _cues(source, "webvtt", columns.text or "caption")
    if re.match(r"\s*(\d+ *\n)?[\d:.,]+ *-->", source.text):
        return _cues(source, "srt", columns.text or "caption")
    return None


def _cues(source: Source, form: str, role: str) -> Iterator[Entry]:
    """FFmpeg passes over a cue that it can't read, so they are counted."""
    import av

    path, found = source.path, []
    try:
        with av.open(io.BytesIO(source.text.lstrip().encode()), "r", form) as container:
            for cue in container.demux():
                if cue.pts is not None:  # Both formats count milliseconds.
                    times = [f"{t / 1000:.3f}" for t in (cue.pts, cue.pts + (cue.duration or 0))]
                    found.append((times, bytes(cue).decode()))
    except av.FFmpegError as error:
        raise VidgraphError(f"{path}: its cues can't be read. Save it again as SRT.") from error
    written = [
        (timing, rest)
        for timing, rest in re.findall(r"^(.*-->.*)\n(.*)", source.text + "\n", re.MULTILINE)
        if rest.strip()
    ]
    said = [(times, text) for times, text in found if text.strip()]
    odd = next((timing for timing, _ in written if not _TIMING.match(timing)), "")
    if odd or len(said) < len(set(written)):  # It also drops a cue that repeats the one before.
        raise VidgraphError(
            f"{path}: not all of its {len(written)} cues can be read. Write each one's times as "
            f"00:00:01,000 --> 00:00:02,500{f', and not as {odd[:60]}' if odd else ''}."
        )
    if re.search(r"<[\d:.]+><c>", source.text):
        raise VidgraphError(
            f"{path} holds automatic subtitles, which roll, so each line is in several cues. "
            "Use subtitles with one cue for each sentence."
        )
    wordless = 0
    for number, ((start, end), text) in enumerate(said, 1):
        plain = " ".join(html.unescape(_MARKUP.sub("", text)).split())
        if any(map(str.isalnum, plain)):
            cells = {"video": video_of(path), "start": start, "end": end, role: plain}
            yield Entry.of(f"{path}, cue {number}", cells)
        else:
            wordless += 1
    source.remarks.append("Each cue is a segment of the video of that name")
    source.remarks += ["Cues without words are skipped"] if wordless else []


def sidecar(source: Source, columns: Columns) -> Iterator[Entry]:
    """Read a text with paragraphs or Markdown as one caption, and any other as a caption a line."""
    text = source.text.strip()
    if b"\r\r\n" in source.data:  # Windows line ends that were converted twice.
        text = text.replace("\n\n", "\n")
    first, *rest = text.split("\n")
    separator = found[0][-1] if (found := _CSV_TIMES.match(text)) else "\t"
    if found or _TIMED_LINE.fullmatch(first) or _TIME_CELLS.search(text):
        source.remarks.append("Each line is a start, an end and a caption")
        yield from _timed_lines(source, columns, separator)
    elif rest and (
        _STRUCTURE.search(text) or (any(map(_ITEM.match, rest)) and not _ITEM.match(first))
    ):
        source.remarks.append("A text with paragraphs or Markdown is one caption")
        yield Entry.of(str(source.path), {"video": source.path.stem, columns.text: text})
    else:
        source.remarks.append("Each line is a caption")
        yield from _lines(source, columns)


def _timed_lines(source: Source, columns: Columns, separator: str) -> Iterator[Entry]:
    for number, line in enumerate(map(str.strip, source.text.split("\n")), 1):
        place = f"{source.path}, line {number}"
        if separator != "\t" and len(line) > csv.field_size_limit():
            raise VidgraphError(f"{place} is too long for a caption. Shorten it.")
        if separator != "\t":
            row = next(csv.reader([line.rstrip(separator)], delimiter=separator))
            line = "\t".join([*row[:2], separator.join(row[2:])]).strip()
        if found := _TIMED_LINE.fullmatch(plain_cells(line)):
            start, end, text = found.groups()
            cells = {"video": source.path.stem, "start": start, "end": end}
            yield Entry.of(place, cells | {columns.text: text})
        elif line:
            raise VidgraphError(
                f"{place}: this file has times, so write each line as a start, an end and a "
                "caption, with tabs between them."
            )


def _lines(source: Source, columns: Columns) -> Iterator[Entry]:
    first, second, *_ = [*source.text.strip().split("\n"), "", ""]
    unfinished = len(first) >= _WRAPPED_AT and first[0].isupper() and first[-1].isalpha()
    if unfinished and second[:1].islower():
        raise VidgraphError(
            f"{source.path}: line 2 may continue line 1, or be another caption. Put each caption "
            "on one line, and end it with a full stop."
        )
    filled = [pair for pair in enumerate(source.text.split("\n"), 1) if pair[1].strip()]
    for number, line in filled or [(1, "")]:
        cells = {"video": source.path.stem, columns.text: line.strip()}
        yield Entry.of(f"{source.path}, line {number}", cells)
