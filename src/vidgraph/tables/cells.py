"""Reads a cell that holds a time, a pair of times, or several captions."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables.headings import columns_of
from vidgraph.tables.names import clip_stem

Times = tuple[str, str]
_STARTS_A_LIST = re.compile(r"""[\[({]\s*[\[({]*\s*u?['"]|\[\s*(?:[\[(]|\]$|np\.str_)|c\(["]""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TIME = r"\d[\d:.,]*(?: ?s)?"
_SENTENCE = re.compile(r"[^\W\d_] +[^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_DATE = re.compile(r"\d{4}-\d\d")
_RANGE = re.compile(
    rf"({_TIME})(?:\s*(?:-->|[-–—~;]|to)\s*|,?\s+)({_TIME})|([\d:.]+),([\d:]*[.:][\d:.]+)"
)


def unpacked(value: Any, place: str) -> Any:
    """A list that JSON, Python, NumPy or R wrote into a cell, as that list. Other text stays."""
    if not (isinstance(value, str) and _STARTS_A_LIST.match(value)):
        return value
    if value.startswith('c("') and value.endswith('")'):  # R's.
        value = f"[{value[2:-1]}]"
    if value.startswith("["):  # NumPy 2 names its type, and pandas writes a gap as nan.
        value = re.sub(rf"np\.str_\(({_QUOTED})\)", r"\1", value)
        value = re.sub(rf"({_QUOTED})|,\s*nan\b", lambda found: found[1] or "", value)
    with suppress(ValueError, RecursionError):
        return json.loads(value, parse_int=str, parse_float=str)
    # NumPy writes no commas, and Python would join such strings.
    if re.fullmatch(rf"\[\s*(?:(?:{_QUOTED})\s*)+\]", value):
        value = f"[{', '.join(re.findall(_QUOTED, value))}]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):  # Of a backslash that escapes nothing.
            found = ast.literal_eval(value)
        return list(found) if isinstance(found, tuple | set) else found
    if re.search(r"""['"]\s*[,:]\s*['"]|['"]\s*\.\.\.""", value):
        raise VidgraphError(
            f"{place}: {value[:40]}… starts as a list, but is cut short or broken. "
            "Write it whole, or give each caption its own row."
        )
    return value


def text_of(value: Any, place: str) -> str:
    """A list or an object becomes JSON text."""
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise VidgraphError(
            f"{place} holds half of a \\u pair, which is not a character. Remove it."
        )
    return value.strip()


def captions_in(value: Any, place: str) -> list[str]:
    if not isinstance(value := unpacked(value, place), list | dict):
        return [text_of(value, place)]
    if isinstance(value, dict) or not all(isinstance(item, str) for item in value):
        raise VidgraphError(f"{place}: write the caption as text, or as a list of texts.")
    return [text_of(item, place) for item in value]


def is_text(value: Any) -> bool:
    """Tell a text or a list of texts from an empty cell or a nested record."""
    items = value if isinstance(value, list) else [value]
    return bool(value) and all(isinstance(item, str) for item in items)


def may_be_a_header(cells: list[str]) -> bool:
    """Tell a row of headings from a row of data, which has a time or a file's name."""
    data = (re.fullmatch(r"\d[\d:.]{2,}|.+#\d+", cell) or clip_stem(cell) != cell for cell in cells)
    return len(cells) > 1 and not any(data)


def holds_a_sentence(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(holds_a_sentence, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_SENTENCE.search(value))


def video_in(value: Any, place: str) -> str:
    """Return the video's name, also from a list of one, an object, or the name of ELAN's file."""
    if isinstance(value, str) and re.fullmatch(r"""\[(['"]|np\.).*\]|\{['"].*\}""", value, re.S):
        value = unpacked(value, place)
    if isinstance(value, list) and len(value) > 1:
        raise VidgraphError(
            f"{place} names {len(value)} files for one caption. Name one video, one picture, "
            "or the folder of a clip's frames."
        )
    if isinstance(value, list):
        return video_in(value[0], place) if value else ""
    if isinstance(value, dict):
        value = next(filter(None, map(value.get, ("path", "url", "fileUri", "file_uri"))), value)
    return text_of(value, place).removesuffix(".eaf")


def has_start_and_end(value: dict[str, Any]) -> bool:
    """Tell whether an object has times. Dates are none, and `from` and `to` may be anything."""
    ends = _ends_among(tuple(map(str, value)))
    return bool(ends) and ends[1] != "to" and not _DATE.match(str(value[ends[0]]))


@lru_cache(maxsize=4096)
def _ends_among(keys: tuple[str, ...]) -> list[str]:
    """Return the keys of the start and the end, or none."""
    ends = [keys[at] for role in ("start", "end") for at in columns_of(role, keys)[:1]]
    return ends if len(ends) == 2 else []


def _as_pair(value: Any) -> Any:
    """Return an object's start and end as a list. Any other value stays."""
    ends = _ends_among(tuple(map(str, value))) if isinstance(value, dict) else []
    return [value[key] for key in ends] or value


def times_in(value: Any) -> list[Times] | None:
    """Of `[0, 6.9]`, `0:05 - 0:10` or a list of pairs. None if it is none of these."""
    if isinstance(value, str) and value.startswith(("{", "[{")):
        with suppress(VidgraphError):
            value = unpacked(value, "")
    if isinstance(value, str):
        if value.startswith(("[", "(")):
            parts = re.findall(r"[^\s,;'\"\[\]()]+", value)
            if len(parts) == 2 and value[1:].lstrip()[0] not in "[(":
                value = parts
            elif len(parts) % 2 == 0 and re.match(r".\s*[\[(]", value):
                value = [parts[first : first + 2] for first in range(0, len(parts), 2)]
        if isinstance(value, str):
            found = _RANGE.fullmatch(value.strip("[]() "))
            is_month = re.fullmatch(r"(19|20)\d\d-\d\d", value)
            value = [*filter(None, found.groups())] if found and not is_month else None
    value = [*map(_as_pair, value)] if isinstance(value, list) else _as_pair(value)
    if not (isinstance(value, list) and value):
        return None
    pairs = value if isinstance(value[0], list) else [value]
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        return None
    texts = [(str(start).strip(), "" if end is None else str(end).strip()) for start, end in pairs]
    return texts if all(re.match(r"-?\.?\d|$", text) for pair in texts for text in pair) else None


def parse_seconds(text: str, place: str, decimal_comma: bool = False) -> float | None:
    """Reads `75.5`, `75,5`, `75.5 s`, `1:15.5` or `0:01:15,500`. Empty text gives None."""
    if not (plain := unicodedata.normalize("NFKC", text).strip().lower()):
        return None
    plain = re.sub(r"(?<=\d) *(s|secs?|seconds?)$", "", plain)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}" if decimal_comma else r"[1-9]\d{0,2},\d{3}", plain):
        raise VidgraphError(
            f'{place}: in "{text}" the mark may start the decimals or group the thousands. '
            f"Write {re.sub('[.,]', '', plain)} or {plain}0."
        )
    if grouped := re.fullmatch(r"(\d{1,3})(?: |,(?=.*\.)|\.(?=.*,))(\d{3}([.,]\d+)?)", plain):
        plain = grouped[1] + grouped[2]
    plain = plain.replace(",", ".")
    if re.fullmatch(r"\d{1,6}(:[0-5]?\d){1,2}(\.\d+)?", plain):
        parts = reversed(plain.split(":"))
        return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 9)
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", plain) and math.isfinite(float(plain)):
        return float(plain)
    raise VidgraphError(
        f'{place}: "{text[:40]}" is not a time. Write seconds from 0 up (75.5), or mm:ss (1:15.5).'
    )
