"""Makes captions readable as subtitles: long enough on screen, and of at most two lines."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from vidgraph.corpus.text import words_of
from vidgraph.io.escaping import one_line
from vidgraph.predictions import Prediction

LINE_CHARACTERS = 42  # The usual limit for subtitles, with two lines to a cue.
SHORTEST_SECONDS = 1.0  # Less is too short to read a caption in.
Run = list[Prediction]  # Neighbours that share one subtitle.


def joined(segments: Iterable[Prediction]) -> list[Prediction]:
    """Join neighbours that say the same or pass too quickly. The longest one gives the text."""

    def same(one: Run, other: Run) -> bool:
        return words_of(_longest(one).caption) == words_of(_longest(other).caption)

    def brief(run: Run) -> bool:
        return round(run[-1].end - run[0].start, 3) < SHORTEST_SECONDS

    runs = _join([[segment] for segment in segments], same)
    runs = _join(runs, lambda one, other: brief(one) and brief(other))
    runs = _join(runs, lambda one, other: brief(one) or brief(other))
    return [replace(_longest(r), start=r[0].start, end=r[-1].end) for r in _join(runs, same)]


def _join(runs: list[Run], belong: Callable[[Run, Run], bool]) -> list[Run]:
    result: list[Run] = []
    for run in runs:
        # A segment that got no caption leaves a gap, which no subtitle spans.
        if result and result[-1][-1].end >= run[0].start and belong(result[-1], run):
            result[-1] += run
        else:
            result.append(run)
    return result


def _longest(run: Run) -> Prediction:
    return max(run, key=lambda segment: segment.end - segment.start)


def readable_cues(segment: Prediction) -> Iterator[tuple[float, float, list[str]]]:
    """Yield each cue's start, end and lines. The cues share the segment's time by their lengths."""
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
