"""Decides which of a table's columns is which, by their headings and a user's choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables import headings as named
from vidgraph.tables.cells import is_text, may_be_a_header
from vidgraph.tables.chosen import TIMES, Chosen, columns_named, quoted
from vidgraph.tables.headings import ALIASES, Aliases, key_of
from vidgraph.tables.lookalikes import Found, Lookalike, roles_filled, say_which


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Aliases = field(default_factory=lambda: ALIASES)
    chosen: Chosen = field(default_factory=Chosen)
    _named: dict[tuple[str, ...], Found] = field(default_factory=dict, init=False)

    @cached_property
    def text(self) -> str:
        """The role that holds the sentence, if one does."""
        return next((role for role in ("prediction", "caption") if role in self.required), "")

    @cached_property
    def roles(self) -> list[str]:
        """The roles to look for: those asked for, less those that the user says are absent."""
        roles = [*self.required, *self.optional]
        roles += ["times"] if "start" in roles else []
        return [role for role in roles if not self.chosen.lacks(role)]

    def _by_choice(self, headings: Sequence[str]) -> Found:
        # `caption=NAME` serves predictions too, unless it may be meant for their references.
        captions = self.chosen.names.get("caption", ())
        names = {"prediction": tuple(n for n in captions if named.may_predict(n, headings))}
        found = {
            role: [at for name in given for at in columns_named(name, headings)]
            for role, given in (names | self.chosen.names).items()
        }
        return {role: found[role] for role in self.roles if found.get(role)}

    def by_name(self, headings: Sequence[str]) -> Found:
        if (key := tuple(headings)) not in self._named:  # JSON asks for each of its rows.
            self._named[key] = self._by_name(key)
        return dict(self._named[key])

    def _by_name(self, headings: Sequence[str]) -> Found:
        found = self._by_choice(headings)
        taken = {*chain(*found.values())}
        free = ["" if at in taken else heading for at, heading in enumerate(headings)]
        for role in self.roles:
            if role not in (*found, "times"):
                found[role] = named.columns_of(role, free, self.aliases)
        if "start" in self.roles and not any(map(found.get, TIMES)):
            found |= named.time_pair(free)
        return {role: own for role, own in found.items() if own}

    def are_in(self, headings: Sequence[str]) -> bool:
        found = self.by_name(headings).keys()
        paired = "times" in found or (not self.text and any(map(named.time_unit, headings)))
        paired &= len(headings) > 1  # Or `start,end`, split at the wrong mark, would do.
        return set(self.required) <= {*found, *(("start", "end") if paired else ())}

    def find(self, headings: Sequence[str], rows: Sequence[Sequence[Any]], place: str) -> Found:
        """Also from what the rows hold. Stops where ignoring a column could change the result."""
        self.record(headings)
        found = self.by_name(headings)
        for role, own in found.items():
            if len({key_of(headings[at]) for at in own}) < len(own):
                raise VidgraphError(f"{place}: two columns are named `{role}`. Rename one.")
        open_roles = {*self.roles} - self._by_choice(headings).keys()
        for at in self._others(headings):
            if given := Lookalike(place, headings, rows, at, found).role(open_roles):
                found[given] = [at]
        for role in self.required:
            if role not in roles_filled(found):
                raise self.missing(role, headings, rows, place)
        return found

    def _others(self, headings: Sequence[str]) -> list[int]:
        """Return the columns that have a heading, but no role by it."""
        taken = {*chain(*self.by_name(headings).values())}
        return [at for at, heading in enumerate(headings) if at not in taken and key_of(heading)]

    def record(self, headings: Sequence[str]) -> None:
        """Note a table's columns, and those that are read, for `check_used`."""
        self.chosen.seen |= dict.fromkeys(filter(None, headings))
        read = [headings[at] for at in chain(*self.by_name(headings).values())]
        self.chosen.used |= {
            n for n in chain(*self.chosen.names.values()) if columns_named(n, read)
        }

    def missing(
        self, role: str, headings: Sequence[str], rows: Sequence[Sequence[Any]], place: str
    ) -> VidgraphError:
        """Return the error for a role without a column. Advise naming one only if one is left."""
        left = any(is_text(row[at]) for at in self._others(headings) for row in rows)
        choice = f", or say which it is with {say_which(f'{role}=NAME')}" if left else ""
        return VidgraphError(f"{place}: no `{role}` among {quoted(headings)}. Add it{choice}.")

    def not_found(self, place: str, first_row: Sequence[str]) -> VidgraphError:
        cells = [*filter(None, first_row)]
        wanted = " and ".join(map("`{}`".format, self.required))
        choice = say_which(*map("{}=NAME".format, self.required))
        helps = may_be_a_header(cells) and self._others(cells)
        advice = f", or say which is which with {choice}" if helps else ""
        return VidgraphError(
            f"{place}: no header names the columns {wanted} "
            f"({f'it starts with: {quoted(cells)}' if cells else 'it is empty'}). Add a header "
            f"with those names{advice}."
        )
