"""What a reader finds: a corpus, and every fault in it, so that they are all told at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError

MAX_CAPTION_CHARACTERS = 2000
_LISTED = 20
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Annotations:
    corpus: Corpus  # Without the faulty rows.
    problems: list[str] = field(default_factory=list)  # Each stops a run.
    notes: list[str] = field(default_factory=list)  # Worth knowing; a run goes on.
    places: dict[str, str] = field(default_factory=dict)  # Video -> the row that first names it.
    optional_prefix: str = ""  # What a video's file may lack at the start of its name.


def caption_fault(text: str) -> str | None:
    if len(text) > MAX_CAPTION_CHARACTERS:
        return (
            f"the caption has {len(text):,} characters, and the limit is "
            f"{MAX_CAPTION_CHARACTERS:,}. Shorten it, or divide it between segments."
        )
    if not _LETTER_OR_DIGIT.search(text):
        return f"the caption {'has no words' if text else 'is empty'}. Write one, or remove it."
    return None


def listing(lines: Sequence[str], total: int | None = None) -> str:
    """The first lines, and how many more there are."""
    shown = list(lines[:_LISTED])
    more = (len(lines) if total is None else total) - len(shown)
    return "\n".join([*shown, f"... and {more:,} more."] if more else shown)


def stop_on(problems: Sequence[str]) -> None:
    if problems:
        raise VidgraphError(listing(problems))
