"""What a reader is: from files it gives a corpus, and all its faults, to be told at once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.text import decode, parse_json, read_bytes
from vidgraph.tables.chosen import Chosen
from vidgraph.tables.table import Row

_LISTED = 20
_USE_OWN_FILE = "Use the data set's own file, or a table with `video` and `caption`."


@dataclass(frozen=True)
class AnnotationFiles:
    path: Path  # As given.
    kind: str
    parts: dict[str, list[Path]]
    video_stems: Collection[str] = ()  # Of the folder of videos, where there is one.
    chosen: Chosen = field(default_factory=Chosen)
    find_video: Callable[[str], list[str]] = lambda name: []  # Its files in that folder.
    encodings: dict[Path, str] = field(default_factory=dict)  # Of what `text` has read.

    def __getitem__(self, part: str) -> list[Path]:
        return self.parts.get(part, [])

    def text(self, path: Path) -> str:
        text, self.encodings[path] = decode(read_bytes(path), path)
        return text

    def json(self, path: Path) -> Any:
        return parse_json(self.text(path), str(path))

    def reading(self, layout: str, details: str = "") -> list[str]:
        """For the files that `text` has read."""
        names = ", ".join(path.name for path in self.encodings)
        encodings = " and ".join(dict.fromkeys(self.encodings.values()))
        return [f"{names}: {layout}, in {encodings}. {details}".strip()]


@dataclass(frozen=True)
class Annotations:
    corpus: Corpus  # Without the faulty rows.
    problems: list[str] = field(default_factory=list)  # Each stops a run.
    notes: list[str] = field(default_factory=list)  # Worth knowing; a run goes on.
    places: dict[str, str] = field(default_factory=dict)  # Video -> the row that first names it.
    optional_prefix: str = ""  # What a video's file may lack at the start of its name.
    fixed_names: bool = False  # A user can't edit them, so of a video's two files either will do.
    rows: Sequence[Row] = ()  # As typed, if they came from tables.
    split_stated: bool = True  # By the annotations, rather than by a file's or a folder's name.


@dataclass(frozen=True)
class ReaderSpec:
    read: Callable[[AnnotationFiles], Annotations]
    # Each part of the data set -> a pattern that its file starts with. The first match counts.
    # A reader that names none gets every table that it is given, as the part `table`.
    parts: dict[str, str] = field(default_factory=dict)
    expected: str = ""  # The usual names of those files, for messages.
    # Parts that only name or divide the clips, so they count even if a file beside them is given.
    companions: tuple[str, ...] = ()
    generated: bool = False  # The run makes the videos and the annotations.
    submits: bool = False  # A server scores the test split, so the run writes submissions.
    # If its copies also go round as plain tables: whether what `table` has read is one of those.
    # It then gets them as the part `table`.
    recognises: Callable[[AnnotationFiles, Annotations], bool] | None = None
    # Whether files that fit its `parts` are only another data set's, in the same layout.
    disowns: Callable[[AnnotationFiles], bool] = lambda files: False


@contextmanager
def expecting_layout(place: object, data_set: str, cure: str = _USE_OWN_FILE) -> Iterator[None]:
    """Turns a surprise in the layout of a data set's JSON file into a message."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"the key {error} is missing" if isinstance(error, KeyError) else error
        problem = f"{place} is not laid out as in {data_set} ({fault})."
        raise VidgraphError(f"{problem} {cure}") from error


def listing(lines: Sequence[str], total: int | None = None) -> str:
    """The first lines, and how many more there are."""
    shown = list(lines[:_LISTED])
    more = (len(lines) if total is None else total) - len(shown)
    return "\n".join([*shown, f"... and {more:,} more."] if more else shown)


def stop_on(problems: Sequence[str]) -> None:
    if problems:
        raise VidgraphError(listing(problems))
