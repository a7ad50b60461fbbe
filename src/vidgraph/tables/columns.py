"""Decides which of a table's columns is which, by their headings and a user's choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vidgraph.errors import VidgraphError
from vidgraph.tables import headings as named
from vidgraph.tables.cells import is_text
from vidgraph.tables.chosen import Chosen, columns_named, quoted
from vidgraph.tables.headings import ALIASES, Aliases, key_of
from vidgraph.tables.lookalikes import Found, Lookalike, say_which

_CAPTION_KEYS = {*map(key_of, ("caption", *ALIASES["caption"]))}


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
    def _roles(self) -> list[str]:
        """The roles to look for: those asked for, less those that the user says are absent."""
        roles = [*self.required, *self.optional]
        if self.chosen.lacks("start", "end", "times"):
            roles = [role for role in roles if role not in ("start", "end")]
        if "start" in roles:
            roles.append("times")
        return [role for role in roles if not self.chosen.lacks(role)]

    def wants(self, role: str) -> bool:
        return role in self._roles

    def _by_choice(self, headings: Sequence[str]) -> Found:
        names = dict(self.chosen.names)
        if self.text == "prediction" and "prediction" not in names:
            # `caption` may be meant for the references, which this file may hold too.
            own = any(map(named.is_prediction, headings))
            captions = names.get("caption", ())
            names["prediction"] = tuple(n for n in captions if named.is_prediction(n) or not own)
        found = {
            role: [at for name in names.get(role, ()) for at in columns_named(name, headings)]
            for role in self._roles
        }
        return {role: own for role, own in found.items() if own}

    def by_name(self, headings: Sequence[str]) -> Found:
        if (key := tuple(headings)) not in self._named:  # JSON asks for each of its rows.
            self._named[key] = self._by_name(key)
        return dict(self._named[key])

    def _by_name(self, headings: Sequence[str]) -> Found:
        found = self._by_choice(headings)
        taken = {at for own in found.values() for at in own}
        free = ["" if at in taken else heading for at, heading in enumerate(headings)]
        for role in self._roles:
            if role not in (*found, "times") and (
                own := named.columns_of(role, free, self.aliases)
            ):
                found[role] = own
        if self.wants("start") and not found.keys() & {"start", "end", "times"}:
            found |= named.time_pair(free)
        return found

    def are_in(self, headings: Sequence[str]) -> bool:
        found = self.by_name(headings).keys()
        paired = "times" in found or (not self.text and any(map(named.time_unit, headings)))
        paired &= len(headings) > 1  # Or `start,end`, split at the wrong mark, would do.
        return set(self.required) <= {*found, *(("start", "end") if paired else ())}

    def find(self, headings: Sequence[str], rows: Sequence[Sequence[Any]], place: str) -> Found:
        """Also from what the rows hold. Stops where ignoring a column could change the result."""
        self.record(headings)
        found, open_roles = self.by_name(headings), self._open_roles(headings)
        for role, own in found.items():
            if len({key_of(headings[at]) for at in own}) < len(own):
                raise VidgraphError(f"{place}: two columns are named `{role}`. Rename one.")
        taken = {at for own in found.values() for at in own}
        others = [at for at, heading in enumerate(headings) if at not in taken and key_of(heading)]
        for at in others:
            if given := Lookalike(place, headings, rows, at, found).role(open_roles):
                found[given] = [at]
        for role in self.required:
            if role not in found and not (role in ("start", "end") and "times" in found):
                raise self.missing(role, headings, rows, place)
        return found

    def record(self, headings: Sequence[str]) -> None:
        """Note a table's columns, and which of the user's names they serve, for `check_used`."""
        served = [headings[at] for own in self._by_choice(headings).values() for at in own]
        names = (name for own in self.chosen.names.values() for name in own)
        self.chosen.used |= {name for name in names if columns_named(name, served)}
        self.chosen.seen |= dict.fromkeys(filter(None, headings))

    def _open_roles(self, headings: Sequence[str]) -> set[str]:
        """Return the roles that the user's choice has not settled."""
        chosen = self._by_choice(headings)
        # A `caption=caption` that is meant for the references settles nothing about predictions.
        keys = {key_of(headings[at]) for at in chosen.get("prediction", ())}
        if "prediction" not in self.chosen.names and keys & _CAPTION_KEYS:
            del chosen["prediction"]
        return {*self._roles} - chosen.keys()

    def missing(
        self, role: str, headings: Sequence[str], rows: Sequence[Sequence[Any]], place: str
    ) -> VidgraphError:
        """Return the error for a role without a column. Advise naming one only if one is left."""
        taken = {at for own in self.by_name(headings).values() for at in own}
        left = any(is_text(cell) for row in rows for at, cell in enumerate(row) if at not in taken)
        choice = f", or say which it is with {say_which(f'{role}=NAME')}" if left else ""
        return VidgraphError(f"{place}: no `{role}` among {quoted(headings)}. Add it{choice}.")

    def not_found(self, place: str, first_row: Sequence[str]) -> VidgraphError:
        cells = [cell for cell in first_row if cell]
        wanted = " and ".join(f"`{column}`" for column in self.required)
        choice = ",".join(f"{role}=NAME" for role in self.required)
        advice = f", or say which is which with {say_which(choice)}" if cells[1:] else ""
        return VidgraphError(
            f"{place}: no header names the columns {wanted} "
            f"({f'it starts with: {quoted(cells)}' if cells else 'it is empty'}). Add a header "
            f"with those names{advice}."
        )
