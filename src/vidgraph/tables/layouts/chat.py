"""Chat turns, as LLaVA, ShareGPT, LLaMA-Factory and OpenAI's API write them, in any table."""

import re
from collections.abc import Iterator
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import has_start_and_end, unpacked
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import key_of
from vidgraph.tables.layouts.source import Entry
from vidgraph.tables.markup import split_markup

_ASSISTANTS = ("assistant", "gpt", "model", "bot", "ai")
_ROLES = (*_ASSISTANTS, "user", "human", "system", "developer", "tool")
_MEDIA = ("video", "video_url", "image", "image_url", "images")
_LISTS_OF_CAPTIONS = ("captions", "sentences", "descriptions")  # A role there is an author's.
_PLACEHOLDER = re.compile(r"<(video|image)>")


def is_chat(value: Any) -> bool:
    """Tell a chat from a transcript, whose turns have times."""
    turns = value[:3] if isinstance(value, list) else []
    return any(_role(turn) in _ROLES and not has_start_and_end(turn) for turn in turns)


def answer(entry: Entry, at: int, columns: Columns, remarks: list[str]) -> list[Entry] | None:
    """Read the chat in column `at`. The caption is the assistant's first turn after the video."""
    turns = unpacked(entry.values[at], entry.place)
    if not is_chat(turns) or key_of(entry.headings[at]) in _LISTS_OF_CAPTIONS:
        return None
    shown = next((number for number, turn in enumerate(turns) if _shows_media(turn)), 0)
    answers = [turn for turn in turns[shown:] if _role(turn) in _ASSISTANTS]
    if not answers:
        raise VidgraphError(
            f'{entry.place}: "{entry.headings[at]}" has no turn of the assistant, which would be '
            f"the {columns.text}. Add it, or remove the record."
        )
    remarks.append("Of a chat, only the assistant's turn is read")
    if answers[1:]:
        remarks.append("Its answers to later questions are ignored")
    cells = entry.cells
    named = columns.text in columns.by_name(entry.headings)
    text = "\n".join(str(part["text"]) for part in _parts(answers[0]) if part.get("text"))
    cells[entry.headings[at] if named else columns.text] = split_markup(text)[0]
    # A prompt's own part is surer than `id`, which names the video only where nothing else does.
    own = [entry.headings[n] for n in columns.by_name(entry.headings).get("video", [])]
    if own in ([], ["id"]) and not columns.chosen.names.get("video"):
        media = [cells[key] for key in _MEDIA if cells.get(key)] or [*_media(turns[shown])]
        if media:
            cells["video"] = media if media[1:] else media[0]
    return [Entry.of(entry.place, cells)]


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


def _media(turn: Any) -> Iterator[Any]:
    for part in _parts(turn):
        if media := next((part[key] for key in (*_MEDIA, "path", "url") if part.get(key)), None):
            yield media


def _shows_media(turn: Any) -> bool:
    texts = (str(part.get("text")) for part in _parts(turn))
    return any(_media(turn)) or any(map(_PLACEHOLDER.search, texts))
