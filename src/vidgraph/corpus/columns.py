"""Finds a table's columns under the names that people give them."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vidgraph.errors import VidgraphError

Aliases = Mapping[str, tuple[str, ...]]
# Other names of each column, in order of preference. Case, spaces and underscores don't count.
ALIASES: Aliases = {
    "video": (
        *("video file", "video filename", "video path", "file name", "file", "file path", "path"),
        *("video name", "video id", "videos", "clip", "clip name", "clip id", "image id"),
    ),
    "caption": ("captions", "sentence", "sentences", "description", "text", "prediction"),
    "start": ("start time", "start s", "start sec", "start seconds", "begin", "from"),
    "end": ("end time", "end s", "end sec", "end seconds", "stop", "stop time", "to"),
    "split": ("subset", "set", "partition"),
}
_TIME_UNIT = re.compile(r"[(\[] *(in )?(s|secs?|seconds|(h+:)?m+:ss) *[)\]]")


def _words(heading: str) -> list[str]:
    plain = _TIME_UNIT.sub("", unicodedata.normalize("NFKC", heading).casefold())
    return re.findall(r"[^\W_]+", plain)


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str]
    aliases: Aliases

    def _positions(self, headings: Sequence[str]) -> dict[str, list[int]]:
        keys = ["".join(_words(heading)) for heading in headings]
        found = {}
        for column in (*self.required, *self.optional):
            names = ("".join(_words(name)) for name in (column, *self.aliases.get(column, ())))
            if name := next((name for name in names if name in keys), None):
                found[column] = [at for at, key in enumerate(keys) if key == name]
        return found

    def are_in(self, headings: Sequence[str]) -> bool:
        return set(self.required) <= self._positions(headings).keys()

    def find(self, headings: Sequence[str], place: str) -> dict[str, int]:
        """Each column's position. Stops where ignoring another column would change the result."""
        found = self._positions(headings)
        for column in self.required:
            if column not in found:
                raise VidgraphError(f"{place}: no `{column}`. Add it.")
        for column, positions in found.items():
            if len(positions) > 1:
                raise VidgraphError(f"{place}: two columns are named `{column}`. Rename one.")
        used = {positions[0] for positions in found.values()}
        for at, heading in enumerate(headings):
            if at not in used and _words(heading):
                self._check_unused(heading, found, place)
        return {column: positions[0] for column, positions in found.items()}

    def _check_unused(self, heading: str, found: Mapping[str, object], place: str) -> None:
        words, named = _words(heading), f'{place}: the column "{heading}"'
        key = "".join(words)
        if "caption" in found and re.fullmatch(r"caption\d+", key):
            raise VidgraphError(f"{named} would be ignored. Give each caption its own row.")
        if words[0] in ("duration", "length") and "start" in found and "end" not in found:
            raise VidgraphError(f"{named} would be ignored. Give `end` beside `start`.")
        for column in self.optional:
            resembles = column in words or difflib.get_close_matches(key, [column], cutoff=0.8)
            if column not in found and resembles:
                unit = " and holds seconds or mm:ss" if column in ("start", "end") else ""
                raise VidgraphError(
                    f"{named} looks like `{column}`. If it is{unit}, "
                    f"name it `{column}`; if not, give it a different name."
                )

    def not_found(self, place: str, first_row: Sequence[str]) -> VidgraphError:
        seen = ", ".join(cell for cell in first_row if cell)[:120]
        wanted = " and ".join(f"`{column}`" for column in self.required)
        return VidgraphError(
            f"{place}: no header names the columns {wanted} "
            f"({f'it starts with: {seen}' if seen else 'it is empty'}). "
            "Add a header with those names, and a row for each entry."
        )
