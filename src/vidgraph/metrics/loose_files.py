"""What the readers of other people's predictions and references share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.io.text import decode, parse_json, read_bytes

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ONE_OBJECT = re.compile(r'\s*\{\s*"(?![^\n]*\}[ \t]*\n\s*\{)')  # And not JSON Lines.


def _text(path: Path) -> str:
    if path.is_fifo() or path.is_char_device():
        raise VidgraphError(f"{path} is a pipe, which can be read only once. Save it as a file.")
    data = read_bytes(path)
    return "" if data.startswith(_WORKBOOKS) else decode(data, path)


def is_ours(path: Path) -> bool:
    """Whether it starts as the files that `Format` writes do."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return bool(re.match(rb'\{\s*"format":\s*"vidgraph-', stream.read(64)))


def json_object(path: Path) -> dict[str, Any]:
    """The file's content if it is one JSON object, and otherwise nothing."""
    text = _text(path)
    return dict(parse_json(text, str(path))) if _ONE_OBJECT.match(text) else {}


def headerless_rows(path: Path) -> list[tuple[str, str, str]]:
    """(place, name, caption), if each line is a name, a tab and a caption, as RMN's files are."""
    lines = enumerate(_text(path).split("\n"), 1)
    rows = [(f"{path}, line {number}", line.split("\t")) for number, line in lines if line.strip()]
    if any(len(cells) != 2 for _, cells in rows):
        return []
    return [(place, name.strip(), caption.strip()) for place, (name, caption) in rows]


@contextmanager
def laid_out_as(place: object, kind: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise VidgraphError(
            f"{place} is not laid out as {kind} ({fault}). See docs/reference/scores.md."
        ) from error
