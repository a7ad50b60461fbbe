"""A file as every layout gets it, and what a layout gives."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vidgraph.io.text import decode, parse_json, read_bytes
from vidgraph.tables.columns import Columns


class Entry(NamedTuple):
    place: str  # Such as `captions.csv, row 14`.
    headings: tuple[str, ...]
    values: Sequence[Any]

    @classmethod
    def of(cls, place: str, cells: dict[str, Any]) -> "Entry":
        return cls(place, tuple(cells), list(cells.values()))

    @property
    def cells(self) -> dict[str, Any]:
        return dict(zip(self.headings, self.values, strict=True))

    def with_split(self, split: str) -> "Entry":
        return Entry(self.place, (*self.headings, "split"), [*self.values, split])


class Source:
    def __init__(self, path: Path, named_for_video: bool = False) -> None:
        self.path, self.data = path, read_bytes(path)
        self.named_for_video = named_for_video  # Whether a video has this file's stem.
        self.companions: list[Path] = []  # Other files that a layout read with it.
        self.encoding = ""  # Once it has been read as text.
        self.remarks: list[str] = []  # What else a layout has to say of how it read the file.
        self.header = ""  # Its place, where there is one.

    @cached_property
    def text(self) -> str:
        text, self.encoding = decode(self.data, self.path)
        return text

    @cached_property
    def is_json_lines(self) -> bool:
        return bool(re.match(r"\s*\{[^\n]*\}[ \t]*\n\s*\{", self.text))

    @cached_property
    def json(self) -> Any:
        """None if it is not one JSON value. A title such as `[draft] captions` is not."""
        start = r"""\s*(\[\s*[\[\]{"]|\{\s*["'}]|\[?\s*(//|/\*)|\{\s*(//|/\*))"""
        if self.is_json_lines or not re.match(start, self.text):
            return None
        return parse_json(self.text, str(self.path), numbers_as_text=True)


@dataclass(frozen=True)
class Layout:
    title: str
    read: Callable[[Source, Columns], Iterable[Entry] | None]  # None if the file is not of it.
    headed: bool = True  # Whether the file itself names its columns.
    of_one_video: bool = False  # Whether the file's name is what names the video.
