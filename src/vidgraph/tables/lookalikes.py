"""Judges a column that has no role by name: it is read, safe to ignore, or stops the table."""

import difflib
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables import headings as named
from vidgraph.tables.cells import times_in
from vidgraph.tables.headings import SPLIT_NAMES, key_of, words_in

Found = dict[str, list[int]]  # A role -> its columns. Only `caption` may have several.
_ONE_TIME = re.compile(r"\d{1,7}([.,]\d+)?( ?s)?|\d+(:\d\d){1,3}([.,]\d+)?")
_SENTENCE = re.compile(r"[^\W\d_] +[^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_FLAGS = {"0", "1", "true", "false", "yes", "no", "x"}
_SPLIT_LIKE = ("fold", "phase", "mode", "stage", "usage", "part")
_MOMENTS = ("time", "timestamp", "timecode")
_OF_OUR_OWN = ("objects", "unsupported", "boxes", "camera")  # Phrases, in the JSON of `caption`.
_NOT_IN_SECONDS = {"numframes", "numsegments"}  # As TACoS and DiDeMo have beside their times.


def say_which(*choices: str) -> str:
    return f"`--columns {shlex.quote(','.join(choices))}` (in a config, `data.columns`)"


@dataclass(frozen=True)
class Lookalike:
    place: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    at: int
    found: Found

    @property
    def heading(self) -> str:
        return self.headings[self.at]

    @cached_property
    def _filled(self) -> list[Any]:
        return [row[self.at] for row in self.rows if row[self.at] not in (None, "", [])]

    def role(self, open_roles: Collection[str], names: Sequence[str]) -> str | None:
        """`open_roles` are those wanted that the user has not named. `names` are the video's."""
        for text in {"caption", "prediction"}.intersection(open_roles, self.found):
            if self._may_be(text, names) and self._has_other_sentences(text):
                raise self._beside(text)
        if "times" in open_roles and self._is_both_times(open_roles):
            return "times"
        if "split" in open_roles and self._is_the_split():
            return "split"
        for role in ("start", "end", "split", "boxes"):
            timed = role in ("start", "end") and "times" in self.found
            if role in open_roles and role not in self.found and not timed:
                self._refuse_a_slip(role)
        return None

    def _fault(self, problem: str) -> VidgraphError:
        return VidgraphError(f'{self.place}: the column "{self.heading}" {problem}')

    def _beside(self, role: str) -> VidgraphError:
        first = self.headings[self.found[role][0]]
        both = " Name both to read both." if role == "caption" else ""
        return VidgraphError(
            f'{self.place}: both "{first}" and "{self.heading}" could be the {role}. '
            f"Say which, with {say_which(f'{role}={first}')}.{both}"
        )

    def _may_be(self, role: str, names: Sequence[str]) -> bool:
        heading = self.heading
        if role == "caption":
            return named.is_like_a_caption(heading)
        if named.is_prediction(self.headings[self.found[role][0]]):
            return named.is_prediction(heading)
        # Beside a plain `caption`, any other sentences may be a system's, and that the truth.
        plainly_not = key_of(heading) in map(key_of, (*names, *_OF_OUR_OWN))
        plainly_not |= named.is_truth(heading) or named.is_about_text(heading)
        few = len({*map(str, self._filled)}) * 2 <= len(self._filled)  # As of a category.
        return named.mentions_predicting(heading) or not (plainly_not or few)

    def _has_other_sentences(self, role: str) -> bool:
        return any(
            _holds_a_sentence(row[self.at])
            and all(row[self.at] != row[n] for n in self.found[role])
            for row in self.rows
        )

    def _is_both_times(self, open_roles: Collection[str]) -> bool:
        if not {"start", "end"} <= set(open_roles):
            return False
        unit = named.time_unit(self.heading)
        if unit and any(map(times_in, self._filled)):
            if "times" in self.found:
                raise self._beside("times")
            if "start" in self.found:
                if not all(map(self._starts_alike, self.rows)):
                    raise self._beside("start")
            elif unit != "seconds" or _NOT_IN_SECONDS.intersection(map(key_of, self.headings)):
                raise self._fault(
                    "holds times that may not be seconds. Convert them; if they are, say so with "
                    f"{say_which(f'times={self.heading}')}, or ignore them with `times=`."
                )
            return "start" not in self.found
        if self.found.keys() & {"end", "times"}:
            return False
        if "start" in self.found and words_in(self.heading)[0] in ("duration", "length"):
            raise self._fault("would be ignored. Give `end` beside `start`.")
        if "start" not in self.found and key_of(self.heading) in _MOMENTS and self._holds_times():
            raise self._fault(
                "holds one time for each row. If the clip starts there, say so with "
                f"{say_which(f'start={self.heading}')}; if it is no time in the video, `start=`."
            )
        return False

    def _starts_alike(self, row: Sequence[Any]) -> bool:
        pairs, start = times_in(row[self.at]), str(row[self.found["start"][0]])
        return not pairs or pairs[0][0].removesuffix(".0") == start.removesuffix(".0")

    def _holds_times(self) -> bool:
        return bool(self._filled) and all(_ONE_TIME.fullmatch(str(one)) for one in self._filled)

    def _is_the_split(self) -> bool:
        """An odd value among splits is then a faulty row. One `train` may be a vehicle."""
        splits = [SPLIT_NAMES.get(str(row[self.at]).casefold()) for row in self.rows]
        if len(set(splits) - {None}) < (1 if key_of(self.heading) in _SPLIT_LIKE else 2):
            return False
        if "split" not in self.found:
            return True
        stated = (str(row[self.found["split"][0]]).casefold() for row in self.rows)
        if splits != [*map(SPLIT_NAMES.get, stated)]:
            raise self._beside("split")
        return False

    def _refuse_a_slip(self, role: str) -> None:
        key, choices = key_of(self.heading), {role: self.heading}
        near = difflib.get_close_matches(key, [role], cutoff=0.8)
        like = role in words_in(self.heading) or bool(near)
        if role == "split" and key.removeprefix("is") in SPLIT_NAMES:
            like = {str(value).lower() for value in self._filled} <= _FLAGS
        if role in ("start", "end"):
            halves = {named.half_of_a_span(heading): heading for heading in self.headings}
            other = "end" if role == "start" else "start"
            if other in halves and other not in self.found:
                choices[other] = halves[other]
            paired = other in (*halves, *self.found) or "duration" in map(key_of, self.headings)
            like = like or (paired and halves.get(role) == self.heading and self._holds_times())
        if like:
            holds = {"split": " and holds train, val or test", "boxes": ""}
            raise self._fault(
                f"looks like `{role}`. If it is{holds.get(role, ' and holds seconds or mm:ss')}, "
                f"name it `{role}`, or use {say_which(*map('='.join, choices.items()))}; "
                f"if not, use `{role}=`."
            )


def _holds_a_sentence(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_a_sentence, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_SENTENCE.search(value))
