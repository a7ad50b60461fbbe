"""The stored embeddings of every video that was searched, by the video's content.

Each job that embeds appends to a *part* of its own, so no two processes write one file.
`NAME.moments` has a line of JSON and then a row for each moment, and `NAME.vectors` has the
same rows' float32 embeddings. A video's moments are consecutive, so it is finished once its last
one is there. A row that a kill or a full disk cut short is ignored.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from vidgraph.errors import disk_full_explained
from vidgraph.io.files import Format, write_text
from vidgraph.video.index import Span

log = logging.getLogger(__name__)
INDEX_FORMAT = Format("search-index", 1)
MOMENT = np.dtype(
    [
        ("content", "S16"),  # The video's hash.
        ("number", "<i4"),  # The moment's place in its video, from 0.
        ("total", "<i4"),  # The number of moments in the video.
        ("start", "<f8"),
        ("end", "<f8"),
        ("bias", "<f4"),  # What is taken from its cosine with any query.
    ]
)
_VECTOR = np.dtype("<f4")
_ROWS_AT_ONCE = 256  # Copying all embeddings into memory takes longer than a query.


class Embedded(NamedTuple):
    """The moments of several videos, video after video."""

    counts: np.ndarray  # [video]
    spans: np.ndarray  # [moment, 2], start and end.
    biases: np.ndarray  # [moment]
    cosines: Callable[[np.ndarray], np.ndarray]  # From a query's [dim] embedding, to [moment].


class _Part(NamedTuple):
    file: Path  # Of its vectors.
    dim: int
    moments: np.ndarray  # [moment] of MOMENT.

    def vectors(self) -> np.ndarray:
        """Map the file, as [moment, dim]. Keeping every part mapped would use up descriptors."""
        return np.memmap(self.file, _VECTOR, "r", shape=(len(self.moments), self.dim))


class Index:
    """What the folder of parts held when this was made."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._parts = [*filter(None, map(_read_part, sorted(folder.glob("[!.]*.moments"))))]
        self._finished: dict[bytes, tuple[int, int, int]] = {}  # Its part, first row and row count.
        self._begun: dict[bytes, list[tuple[int, int, int]]] = defaultdict(list)
        for number, part in enumerate(self._parts):
            firsts = np.flatnonzero(part.moments["number"] == 0)
            counts = np.diff(firsts, append=len(part.moments))
            videos = part.moments[["content", "total"]][firsts].tolist()
            rows = zip(videos, firsts.tolist(), counts.tolist(), strict=True)
            for (content, total), first, count in rows:
                if count == total:
                    self._finished[content] = (number, first, count)
                else:
                    self._begun[content].append((number, first, count))

    def __contains__(self, content: str) -> bool:
        return content.encode() in self._finished

    def begun(self, content: str) -> dict[Span, np.ndarray]:
        """Return the embeddings that interrupted jobs made of a video's moments."""
        known: dict[Span, np.ndarray] = {}
        for number, first, count in self._begun.get(content.encode(), ()):
            part, rows = self._parts[number], slice(first, first + count)
            spans = (Span(*span) for span in part.moments[["start", "end"]][rows].tolist())
            known.update(zip(spans, np.array(part.vectors()[rows]), strict=True))
        return known

    def read(self, contents: Sequence[str]) -> Embedded:
        """Return the moments of these finished videos."""
        numbers, firsts, counts = np.array([self._finished[one.encode()] for one in contents]).T
        rows = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
        owners = np.repeat(numbers, counts)
        used = [(self._parts[n], np.flatnonzero(owners == n)) for n in set(numbers.tolist())]
        moments = np.empty(len(rows), MOMENT)
        for part, places in used:
            moments[places] = part.moments[rows[places]]

        def cosines(query: np.ndarray) -> np.ndarray:
            found = np.empty(len(rows), np.float32)
            for part, places in used:
                stored = part.vectors()
                for some in np.array_split(places, len(places) // _ROWS_AT_ONCE + 1):
                    found[some] = stored[rows[some]] @ query
            return found

        spans = np.column_stack([moments["start"], moments["end"]])
        return Embedded(counts, spans, moments["bias"], cosines)

    def vectors(self, content: str) -> np.ndarray:
        """Return the [moment, dim] embeddings of a finished video."""
        number, first, count = self._finished[content.encode()]
        return np.array(self._parts[number].vectors()[first : first + count])


def _read_part(file: Path) -> _Part | None:
    """Return the part's whole rows, if it has any. A newer release's part is an error."""
    line, _, rows = file.read_bytes().partition(b"\n")
    try:
        INDEX_FORMAT.check(file, header := json.loads(line))
    except ValueError:
        log.warning("%s is damaged, so its videos are embedded again. Delete it.", file)
        return None
    vectors, count = file.with_suffix(".vectors"), 0
    with suppress(FileNotFoundError):
        count = vectors.stat().st_size // (header["dim"] * _VECTOR.itemsize)
    count = min(count, len(rows) // MOMENT.itemsize)
    return _Part(vectors, header["dim"], np.frombuffer(rows, MOMENT, count)) if count else None


class PartWriter:
    """Appends moments to a new part. After an error, it must not be used again."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"{uuid4().hex}.moments"

    def add(
        self,
        content: str,
        number: int,
        total: int,
        span: Span,
        vector: np.ndarray,
        bias: float = 0.0,
    ) -> None:
        """Store the [dim] embedding of a video's next moment."""
        row = np.array((content, number, total, span.start, span.end, bias), MOMENT)
        if not self._file.exists():
            write_text(self._file, json.dumps(INDEX_FORMAT.header | {"dim": len(vector)}) + "\n")
        for suffix, data in ((".vectors", vector.astype(_VECTOR)), (".moments", row)):
            file = self._file.with_suffix(suffix)
            with disk_full_explained(file), file.open("ab") as stream:
                stream.write(data.tobytes())
