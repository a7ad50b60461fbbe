"""Text and JSON files, however an editor or a spreadsheet saved them."""

import json
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

from vidgraph.errors import VidgraphError

log = logging.getLogger(__name__)
MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 32
# A phrase of letters, spaces and bytes past ASCII, long enough for its encoding to be judged.
_PHRASE = re.compile(rb"[A-Za-z \x80-\xff]{6,}")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = b"" if path.stat().st_size > MAX_FILE_BYTES else stream.read(MAX_FILE_BYTES + 1)
        too_large = max(len(data), path.stat().st_size) > MAX_FILE_BYTES
    except OSError as error:
        raise VidgraphError(f"{path}: {error.strerror}. Check the path.") from error
    if too_large:
        raise VidgraphError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB. "
            "Check that it is the right file, or split it."
        )
    return data


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16, with or without a BOM, or Windows-1252. Every line end becomes `\\n`."""
    return decode(read_bytes(path), path)


def decode(data: bytes, path: Path) -> str:
    encoding = json.detect_encoding(data)  # By the BOM or the zero bytes; not only for JSON.
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if encoding != "utf-8" or (western := _as_western(data)) is None:
            raise VidgraphError(
                f"{path}, line {line}: this is not text in UTF-8, UTF-16 or Windows-1252, and "
                "another encoding can't be told for sure. Save it as UTF-8 (Excel: CSV UTF-8)."
            ) from error
        text = western
        log.warning(
            "%s is read as Windows-1252, so line %d holds %r. If it doesn't, save it as UTF-8.",
            *(path, line, text[error.start]),
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise VidgraphError(
            f"{path}, line {line}: a zero byte, so the file is damaged or is not text. "
            "Check the path, or save it again as UTF-8."
        )
    return text


def _as_western(data: bytes) -> str | None:
    """The text in Windows-1252, or None if that makes a mess of it.

    Given a whole file, charset_normalizer looks at samples, and so misses a few foreign lines.
    Given Unicode as a choice, it misreads short files.
    """
    import charset_normalizer  # Few files need it, and it is slow to import.

    lines = [line for line in data.splitlines() if not line.isascii()]
    found = (phrase for line in lines for phrase in _PHRASE.findall(line) if not phrase.isascii())
    phrases = b"\n".join(dict.fromkeys(found))
    match = charset_normalizer.from_bytes(phrases, cp_isolation=["cp1252"], threshold=1.0).best()
    text = data.decode("cp1252", "replace")
    partly_utf8 = any("\ufffd" not in line.decode("utf-8", "replace") for line in lines)
    # It takes ³ and ¹, as which Polish letters come out, for digits.
    words = phrases.decode("cp1252", "replace")
    triples = zip(words, words[1:], words[2:], strict=False)
    garbled = any(b.isdigit() and a.isalpha() and c.islower() for a, b, c in triples)
    return None if match is None or partly_utf8 or garbled or "\ufffd" in text else text


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, place: str, *, numbers_as_text: bool = False, first_line: int = 1) -> Any:
    """With `numbers_as_text`, a number stays as it was typed, so the name 1e5 is not 100000.0."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise VidgraphError(f'{place}: one object has the key "{key}" twice. Keep one of them.')
        return mapping

    number = str if numbers_as_text else None
    try:
        value = json.loads(
            text,
            object_pairs_hook=without_repeats,
            parse_int=number,
            parse_float=number,
            strict=False,
        )
    except json.JSONDecodeError as error:
        raise VidgraphError(
            f"{place}, line {error.lineno + first_line - 1}, column {error.colno}: not valid JSON "
            f"({error.msg}). Fix it there; JSON allows no comments and no comma after a last item."
        ) from error
    except ValueError as error:
        raise VidgraphError(f"{place} holds a number that is too long. Remove it.") from error
    except RecursionError:
        raise _too_deep(place) from None
    _check_nesting(value, place)
    return value


def _check_nesting(value: Any, place: str) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) in (dict, list)
        ]
        if not level:
            return
    raise _too_deep(place)


def _too_deep(place: str) -> VidgraphError:
    return VidgraphError(
        f"{place} is nested more than {MAX_NESTING} levels deep. Use a plain list of objects."
    )
