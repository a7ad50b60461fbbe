"""The `boxes` column of a user's table: a list of `{"word", "time", "box"}` in JSON."""

import math
from typing import Any

from vidgraph.corpus.table import parse_seconds
from vidgraph.corpus.text import sentence_of, words_of
from vidgraph.corpus.types import Box
from vidgraph.errors import VidgraphError, closest
from vidgraph.io.text import parse_json

_KEYS = ("word", "time", "box", "class", "occurrence")
_EXAMPLE = '[{"word": "dog", "time": 1.5, "box": [10, 20, 110, 90]}]'


def parse_boxes(
    cell: str, words: list[str], span: tuple[float | None, float | None], place: str
) -> list[Box]:
    """A box without a word marks an object that the caption does not name."""
    items = parse_json(cell, f"{place}, `boxes`", numbers_as_text=True)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise VidgraphError(f"{place}: `boxes` is not a list of objects. Write it as {_EXAMPLE}.")
    return [_box(item, words, span, f"{place}, box {n}") for n, item in enumerate(items, 1)]


def _box(
    item: dict[str, Any], words: list[str], span: tuple[float | None, float | None], place: str
) -> Box:
    fields = {key.strip().lower(): value for key, value in item.items() if value is not None}
    for key in fields:
        if key not in _KEYS:
            raise VidgraphError(
                f'{place}: no such key "{key}"{closest(key, _KEYS)}. Use {", ".join(_KEYS)}.'
            )
    time = parse_seconds(str(fields.get("time", "")), f"{place}, `time`")
    given = fields.get("word", [])
    phrases = [str(phrase) for phrase in (given if isinstance(given, list) else [given])]
    name = str(fields.get("class", "")).strip()
    if time is None or not (phrases or name):
        raise VidgraphError(f"{place} needs a `time`, and a `word` or `class`, as in {_EXAMPLE}.")
    start, end = span
    if not (start or 0) <= time <= (math.inf if end is None else end):
        raise VidgraphError(
            f"{place}: {time:g} s lies outside the row's start and end. "
            "Count it from the start of the video."
        )
    tokens = tuple(_token(phrase, words, fields.get("occurrence"), place) for phrase in phrases)
    classes = tuple(name or words[token] for token in tokens) or (name,)
    return Box(_corners(fields.get("box"), place), classes, tokens, time=time)


def _corners(given: Any, place: str) -> tuple[float, ...]:
    try:
        x1, y1, x2, y2 = corners = tuple(map(float, given if isinstance(given, list) else ()))
        valid = all(map(math.isfinite, corners)) and x1 < x2 and y1 < y2
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise VidgraphError(
            f"{place}: write `box` as its corners [left, top, right, bottom], not as a size."
        )
    if max(corners) <= 1:
        raise VidgraphError(f"{place}: `box` holds fractions of the frame. Give it in pixels.")
    return corners


def _token(phrase: str, words: list[str], occurrence: Any, place: str) -> int:
    """Of several words, such as `red car`, the last one gets the box."""
    wanted = words_of(phrase)
    found = [at for at in range(len(words)) if wanted and words[: at + 1][-len(wanted) :] == wanted]
    if not found:
        hint = closest(sentence_of(wanted), words)
        raise VidgraphError(f'{place}: the caption has no "{phrase}"{hint}. Use a word of it.')
    choices = {str(number): at for number, at in enumerate(found, 1)}
    if occurrence is None and len(found) == 1:
        return found[0]
    if str(occurrence) not in choices:
        raise VidgraphError(
            f'{place}: the caption has "{phrase}" {len(found)} times. '
            f"Say which one, with `occurrence` from 1 to {len(found)}."
        )
    return choices[str(occurrence)]
