"""Makes a film's captions fit to read: repeats are joined, and long ones become several cues."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from vidgraph.captioning.results import CaptionedSegment
from vidgraph.corpus.text import words_of
from vidgraph.io.escaping import one_line

LINE_CHARACTERS = 42  # The usual limit for subtitles, with two lines to a cue.


def without_repeats(segments: Iterable[CaptionedSegment]) -> list[CaptionedSegment]:
    """Neighbours with the same words become one. It keeps the first one's objects."""
    joined: list[CaptionedSegment] = []
    for segment in segments:
        if joined and words_of(joined[-1].caption) == words_of(segment.caption):
            joined[-1] = replace(joined[-1], end=segment.end)
        else:
            joined.append(segment)
    return joined


def readable_cues(segment: CaptionedSegment) -> Iterator[tuple[float, float, list[str]]]:
    """Start, end and lines. The cues share the segment's time by their lengths."""
    text = one_line(segment.caption)
    lines = textwrap.wrap(text, LINE_CHARACTERS)
    # Lines of about one length, and an even number of them, so that no word has a cue to itself.
    wanted = len(lines) + (len(lines) > 1 and len(lines) % 2)
    for width in range(max(len(text) // max(wanted, 1), 1), LINE_CHARACTERS):
        narrower = textwrap.wrap(text, width, break_long_words=" " not in text)
        if len(narrower) <= wanted and max(map(len, narrower), default=0) <= LINE_CHARACTERS:
            lines = narrower
            break
    cues = [lines[first : first + 2] for first in range(0, len(lines), 2)]
    read = list(accumulate((len("".join(cue)) for cue in cues), initial=0))
    times = (segment.start + (segment.end - segment.start) * n / (read[-1] or 1) for n in read)
    for cue, (start, end) in zip(cues, pairwise(times), strict=True):
        yield start, end, cue
