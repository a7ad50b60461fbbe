"""What annotation tools share: text fields that the user names, of which one is the caption."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from vidgraph.errors import VidgraphError
from vidgraph.tables.cells import holds_a_sentence
from vidgraph.tables.chosen import quoted
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.source import Entry, Source


class Annotation(NamedTuple):
    place: str
    clip: dict[str, Any]  # Its video, times and split, under those columns' names.
    fields: dict[str, Any]  # A text area, tier or attribute -> its text or texts.


def captions_of(annotations: Iterable[Annotation], source: Source, columns: Columns) -> list[Entry]:
    """Return a row for each annotation that fills the caption's field."""
    every = list(annotations)
    names = [*dict.fromkeys(name for one in every for name, text in one.fields.items() if text)]
    if not names:
        raise VidgraphError(f"{source.path} has no annotation with text. Add the captions.")
    read = _caption_fields(names, every, source, columns)
    source.remarks.append(f"The captions are {quoted(read)}")
    if unread := [name for name in names if name not in read]:
        source.remarks.append(f"Ignored: {quoted(unread)}")
    captioned = {str(one.clip) for one in every if any(map(one.fields.get, read))}
    if empty := {str(one.clip) for one in every} - captioned:
        source.remarks.append(f"Clips without a caption are skipped: {len(empty):,}")
    return [
        Entry.of(one.place, one.clip | {columns.text: one.fields[name]})
        for one in every
        for name in read
        if one.fields.get(name)
    ]


def _caption_fields(
    names: list[str], every: list[Annotation], source: Source, columns: Columns
) -> list[str]:
    """Choose by name, as among columns. Failing that, take the only field with sentences."""
    text = Columns((columns.text,), (), columns.aliases, columns.chosen)
    if not text.are_in(names):
        text.record(names)
        said = [n for n in names if any(holds_a_sentence(one.fields.get(n)) for one in every)]
        if len(said or names) == 1:
            return said or names
    rows = [[one.fields.get(name, "") for name in names] for one in every]
    return [names[at] for at in text.find(names, rows, str(source.path))[columns.text]]
