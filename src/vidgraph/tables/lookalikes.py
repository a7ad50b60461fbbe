"""Judges a column that has no role by name: it is read, safe to ignore, or stops the table."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables import headings as named
from vidgraph.tables.cells import holds_a_sentence, times_in
from vidgraph.tables.chosen import TIMES
from vidgraph.tables.headings import SOURCE, SPLIT_NAMES, key_of, words_in

Found = dict[str, list[int]]  # A role -> its columns. Only `caption` may have several.
_ONE_TIME = re.compile(r"\d{1,7}([.,]\d+)?( ?s)?|\d+(:\d\d){1,3}([.,]\d+)?")
_FLAGS = {"0", "1", "true", "false", "yes", "no", "x"}
_SPLIT_LIKE = ("fold", "phase", "mode", "stage", "usage", "part")
_MOMENTS = ("time", "timestamp", "timecode")
_NOT_IN_SECONDS = {"numframes", "numsegments"}  # As TACoS and DiDeMo have beside their times.
_SECONDS = " and holds seconds or mm:ss"
_HOLDS = {"start": _SECONDS, "end": _SECONDS, "split": " and holds train, val or test", "boxes": ""}


def say_which(*choices: str) -> str:
    return f"`--columns {shlex.quote(','.join(choices))}` (in a config, `data.columns`)"


def roles_filled(found: Found) -> set[str]:
    return {*found, *(TIMES if "times" in found else ())}


@dataclass(frozen=True)
class Lookalike:
    """A column, with one check for each role that it may resemble."""

    place: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    at: int
    found: Found

    def role(self, open_roles: Collection[str]) -> str | None:
        """Return the role that it fills, of those that are wanted and the user has not named."""
        if self._is_a_time_in_the_source():
            return None
        for text in {"caption", "prediction"}.intersection(open_roles, self.found):
            self._refuse_a_rival(text)
        if TIMES.issubset(open_roles):
            if self._is_both_times():
                return "times"
            self._refuse_half_a_span()
        if "split" in open_roles and self._is_the_split():
            return "split"
        for role in _HOLDS:
            if role in open_roles and role not in roles_filled(self.found):
                self._refuse_a_slip(role)
        return None

    @property
    def heading(self) -> str:
        return self.headings[self.at]

    @cached_property
    def _filled(self) -> list[Any]:
        return [row[self.at] for row in self.rows if row[self.at] not in (None, "", [])]

    def _holds_times(self) -> bool:
        return bool(self._filled) and all(_ONE_TIME.fullmatch(str(one)) for one in self._filled)

    def _is_a_time_in_the_source(self) -> bool:
        """Tell whether it says where a clip was cut from, and so is no time in the row's video."""
        source = named.columns_of(SOURCE, self.headings)
        cut = source not in ([], self.found.get("video"))
        return cut and key_of(self.heading) in ("sourcestart", "sourceend")

    def _fault(self, problem: str) -> VidgraphError:
        return VidgraphError(f'{self.place}: the column "{self.heading}" {problem}')

    def _beside(self, role: str) -> VidgraphError:
        first = self.headings[self.found[role][0]]
        both = " Name both to read both." if role == "caption" else ""
        return VidgraphError(
            f'{self.place}: both "{first}" and "{self.heading}" could be the {role}. '
            f"Say which, with {say_which(f'{role}={first}')}.{both}"
        )

    def _refuse_a_rival(self, role: str) -> None:
        """Stop at other sentences, under a heading that could as well be the role's."""
        own = self.found[role]
        if role == "caption":
            rival = named.rivals_caption(self.heading, self.headings[own[0]])
        else:
            varied = len({*map(str, self._filled)}) * 2 > len(self._filled)  # Unlike a category.
            rival = named.rivals_prediction(self.heading, self.headings[own[0]], varied)
        others = (row[self.at] for row in self.rows if all(row[self.at] != row[n] for n in own))
        if rival and any(map(holds_a_sentence, others)):
            raise self._beside(role)

    def _is_both_times(self) -> bool:
        unit = named.time_unit(self.heading)
        # A list of objects may be of words or shots, so `regions.py` judges it.
        pairs = (cell for cell in self._filled if not str(cell).startswith("[{"))
        if not (unit and any(map(times_in, pairs))):
            return False
        if "times" in self.found:
            raise self._beside("times")
        if "start" in self.found:
            if not all(map(self._starts_alike, self.rows)):
                raise self._beside("start")
            return False
        if unit != "seconds" or _NOT_IN_SECONDS.intersection(map(key_of, self.headings)):
            raise self._fault(
                "holds times that may not be seconds. Convert them; if they are, say so with "
                f"{say_which(f'times={self.heading}')}, or ignore them with `times=`."
            )
        return True

    def _starts_alike(self, row: Sequence[Any]) -> bool:
        pairs, start = times_in(row[self.at]), str(row[self.found["start"][0]])
        return not pairs or pairs[0][0].removesuffix(".0") == start.removesuffix(".0")

    def _refuse_half_a_span(self) -> None:
        times = self.found.keys() & TIMES
        if times == {"start"} and words_in(self.heading)[0] in ("duration", "length"):
            raise self._fault("would be ignored. Give `end` beside `start`.")
        if not times and key_of(self.heading) in _MOMENTS and self._holds_times():
            raise self._fault(
                "holds one time for each row. If the clip starts there, say so with "
                f"{say_which(f'start={self.heading}')}; if it is no time in the video, `start=`."
            )

    def _is_the_split(self) -> bool:
        """An odd value among splits is then a faulty row. One `train` may be a vehicle."""
        splits = self._splits_in(self.at)
        if len(set(splits) - {None}) < (1 if key_of(self.heading) in _SPLIT_LIKE else 2):
            return False
        if "split" in self.found and splits != self._splits_in(self.found["split"][0]):
            raise self._beside("split")
        return "split" not in self.found

    def _splits_in(self, column: int) -> list[str | None]:
        return [SPLIT_NAMES.get(str(row[column]).casefold()) for row in self.rows]

    def _refuse_a_slip(self, role: str) -> None:
        key, choices = key_of(self.heading), {role: self.heading}
        like = role in words_in(self.heading) or SequenceMatcher(a=role, b=key).ratio() >= 0.8
        if role == "split" and key.removeprefix("is") in SPLIT_NAMES:
            like = {str(value).lower() for value in self._filled} <= _FLAGS
        if other := {"start": "end", "end": "start"}.get(role):
            halves = {named.half_of_a_span(heading): heading for heading in self.headings}
            if other in halves and other not in self.found:
                choices[other] = halves[other]
            paired = other in (*halves, *self.found) or "duration" in map(key_of, self.headings)
            like |= paired and halves.get(role) == self.heading and self._holds_times()
        if like:
            raise self._fault(
                f"looks like `{role}`. If it is{_HOLDS[role]}, "
                f"name it `{role}`, or use {say_which(*map('='.join, choices.items()))}; "
                f"if not, use `{role}=`."
            )
