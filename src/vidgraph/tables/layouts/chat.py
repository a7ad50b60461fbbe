"""Chat turns, as LLaVA, ShareGPT, LLaMA-Factory and OpenAI's API write them, in any table."""

import re
from collections.abc import Iterator
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import has_start_and_end, is_text, unpacked
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import CHATS, half_of_a_span, key_of, time_unit
from vidgraph.tables.layouts.source import Entry
from vidgraph.tables.lookalikes import say_which
from vidgraph.tables.markup import without_reasoning

_ASSISTANTS = ("assistant", "gpt", "model", "bot", "ai")
_ROLES = (*_ASSISTANTS, "user", "human", "system", "developer", "tool")
_REPLIES = ("completion", "chosen")  # Trainers may keep the assistant's turn apart from the prompt.
_THOUGHTS = ("reasoning", "thinking")
_MEDIA = ("video", "video_url", "image", "image_url", "images", "fileData", "file_data")
_LISTS_OF_CAPTIONS = ("captions", "sentences", "descriptions")  # A role there is an author's.
# As Qwen's and Gemini's prompts choose a part of a video.
_SEGMENT_KEYS = {
    "videostart": "start",
    "videoend": "end",
    "startoffset": "start",
    "endoffset": "end",
}
_PLACEHOLDER = re.compile(r"<(video|image)>")


def is_chat(value: Any) -> bool:
    """Tell a chat from a transcript, whose turns have times."""
    return any(_role(turn) in _ROLES and not has_start_and_end(turn) for turn in _turns(value)[:3])


def _turns(value: Any) -> list[Any]:
    """Return the turns, also from a list for each key, or from objects with a key for each role."""
    if isinstance(value, dict) and {*map(type, value.values())} == {list}:  # As `datasets` writes.
        value = [dict(zip(value, own, strict=False)) for own in zip(*value.values(), strict=False)]
    turns = []
    for turn in value if isinstance(value, list) else []:
        exchange = isinstance(turn, dict) and {"user", "assistant"} <= turn.keys()
        turns += [{"role": key, "content": turn[key]} for key in turn] if exchange else [turn]
    return turns


def answer(entry: Entry, at: int, columns: Columns, remarks: list[str]) -> list[Entry] | None:
    """Read the chat in column `at`. The caption is the assistant's first turn after the video."""
    heading, cells = entry.headings[at], entry.cells
    turns = _turns(unpacked(entry.values[at], entry.place))
    if (
        turns[1:]
        and is_text(turns)
        and key_of(heading) in CHATS
        and not columns.chosen.names.get(columns.text)
    ):
        raise VidgraphError(
            f'{entry.place}: "{heading}" does not say which texts are the user\'s. Give each turn '
            f"a `role`. If all are captions, use {say_which(f'{columns.text}={heading}')}."
        )
    if not is_chat(turns) or key_of(heading) in _LISTS_OF_CAPTIONS:
        return None
    for key in (key for key in _REPLIES if key in cells and key != heading):
        reply = unpacked(cells.pop(key), entry.place)
        turns += reply if isinstance(reply, list) else [_as_answer(reply)]
    shown = next((number for number, turn in enumerate(turns) if _shows_media(turn)), 0)
    answers = [turn for turn in turns[shown:] if _role(turn) in _ASSISTANTS]
    if not answers:
        raise VidgraphError(
            f'{entry.place}: "{heading}" has no turn of the assistant, which would be '
            f"the {columns.text}. Add it, or remove the record."
        )
    remarks.append("Of a chat, only the assistant's turn is read")
    if answers[1:]:
        remarks.append("Its answers to later questions are ignored")
    named = columns.text in columns.by_name(entry.headings)
    del cells[heading]
    cells[heading if named else columns.text] = without_reasoning(_said(answers[0]))
    # A prompt's own part is surer than `id`, which names the video only where nothing else does.
    own = [entry.headings[n] for n in columns.by_name(entry.headings).get("video", [])]
    if own in ([], ["id"]) and not columns.chosen.names.get("video"):
        media = [cells[key] for key in _MEDIA if cells.get(key)] or [*_media(turns[shown])]
        if media:
            cells["video"] = media if media[1:] else media[0]
    for part in filter(_file_in, _parts(turns[shown])):
        cells = times_among(part) | cells
    return [Entry.of(entry.place, cells)]


def times_among(fields: dict[str, Any]) -> dict[str, Any]:
    """Return what may be a segment's times, among the fields that describe its video."""
    times: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            times |= times_among(value)
        elif half_of_a_span(str(key)) or time_unit(str(key)):
            times[_SEGMENT_KEYS.get(key_of(key), key)] = value
    return times


def _as_answer(reply: Any) -> dict[str, Any]:
    return reply if isinstance(reply, dict) else {"role": "assistant", "content": reply}


def _said(turn: Any) -> str:
    parts = (p for p in _parts(turn) if p.get("type") not in _THOUGHTS and not p.get("thought"))
    return "\n".join(str(part["text"]) for part in parts if part.get("text"))


def _role(turn: Any) -> str:
    if not isinstance(turn, dict):
        return ""
    return key_of(str(turn.get("role") or turn.get("from") or turn.get("speaker")))


def _parts(turn: Any) -> list[dict[str, Any]]:
    """Return a turn's content as a list of objects, such as `{"text": ...}`."""
    keys = ("content", "value", "text", "parts") if isinstance(turn, dict) else ()
    content: Any = next((turn[key] for key in keys if turn.get(key)), [])
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts]


def _file_in(part: dict[str, Any]) -> Any:
    return next((part[key] for key in (*_MEDIA, "path", "url") if part.get(key)), None)


def _media(turn: Any) -> Iterator[Any]:
    return filter(None, map(_file_in, _parts(turn)))


def _shows_media(turn: Any) -> bool:
    texts = (str(part.get("text")) for part in _parts(turn))
    return any(_media(turn)) or any(map(_PLACEHOLDER.search, texts))
