"""The columns that a user names, with `--columns` or `data.columns`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vidgraph.errors import VidgraphError, closest, listed
from vidgraph.tables.headings import SOURCE, key_of

ROLES = ("video", "caption", "prediction", "start", "end", "times", "split", "boxes", SOURCE)
TIMES = frozenset({"start", "end", "times"})


def quoted(names: Sequence[str]) -> str:
    return listed([f'"{name[:100]}"' for name in names])


def columns_named(name: str, headings: Sequence[str]) -> list[int]:
    """Return the columns of that name. An exact spelling wins."""
    alike = (at for at, heading in enumerate(headings) if key_of(heading) == key_of(name) != "")
    return [at for at, heading in enumerate(headings) if heading == name] or [*alike]


def _pairs(given: Mapping[str, Any] | str) -> Iterable[Sequence[Any]]:
    if isinstance(given, str):
        return [part.split("=", 1) for part in re.split(r",(?=\s*\w+\s*=)", given)]
    return given.items()


@dataclass
class Chosen:
    """The columns that a user named. Each counts in the tables that have it."""

    names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Empty: there is none.
    used: set[str] = field(default_factory=set)
    seen: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any] | str | None) -> "Chosen":
        """From `data.columns`, or from `--columns video=NAME,caption=NAME`."""
        names: dict[str, tuple[str, ...]] = {}
        for typed, *value in _pairs(given) if given else ():
            if (role := str(typed).strip().lower()) not in ROLES or not value:
                raise VidgraphError(
                    f'The columns: "{typed}" is not ROLE=NAME{closest(role, ROLES)}, '
                    f"with one of the roles {', '.join(ROLES)}."
                )
            values = value[0] if isinstance(value[0], list) else value
            own = (str(one or "").strip() for one in values)
            names[role] = (*names.get(role, ()), *(n for n in own if n not in ("", "~", "null")))
            if names[role][1:] and role != "caption":
                raise VidgraphError(f"The columns: several are named for `{role}`. Name one.")
        return cls(names)

    def lacks(self, role: str) -> bool:
        """Tell whether the user says that there is none. Saying so of one time rules out all."""
        return () in map(self.names.get, TIMES if role in TIMES else [role])

    def check_used(self, place: object) -> None:
        for name in (name for names in self.names.values() for name in names):
            if name not in self.used:
                cure = f"Its columns are {quoted([*self.seen])}. Name one of them."
                raise VidgraphError(
                    f'{place} has no column "{name}"{closest(name, self.seen)}. '
                    + (cure if self.seen else "Its layout is fixed, so name no columns.")
                )
