"""Reads files of captions that anyone wrote. The kind of file is told from its content."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from vidgraph.corpus.annotations import expecting_layout
from vidgraph.corpus.folders import find_tables, read_tables
from vidgraph.corpus.text import MAX_CAPTION_CHARACTERS, caption_fault
from vidgraph.corpus.types import Corpus
from vidgraph.errors import VidgraphError
from vidgraph.io.files import is_ours
from vidgraph.predictions import GroundedWord, Prediction, load_predictions
from vidgraph.tables.chosen import Chosen
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import PREDICTION_ALIASES
from vidgraph.tables.layouts.source import Source
from vidgraph.tables.markup import split_markup
from vidgraph.tables.table import Row, open_table

laid_out_as = partial(expecting_layout, cure="See docs/how-to/scoring.md.")
_BINARY = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")
log = logging.getLogger(__name__)
_OPENING = re.compile(
    r"(.+?(?:[.?!:](?=\s)|$))\s+\S", re.MULTILINE
)  # A sentence that more follows.
_GROUNDING = "an ActivityNet-Entities submission"


@dataclass(frozen=True)
class Candidate:
    place: str
    name: str  # Of a clip or a video.
    caption: str
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class PredictionFile:
    path: Path
    protocol: str  # The one that its form is meant for.
    captions: list[Candidate] = field(default_factory=list)
    ours: dict[str, Prediction] = field(default_factory=dict)
    # An official grounding submission, by video and segment; and `gen`, `gt` or nothing.
    grounded: dict[tuple[str, str], list[GroundedWord]] = field(default_factory=dict)
    eval_mode: str = ""

    def named_as_in(self, corpus: Corpus) -> "PredictionFile":
        """COCO's results know a video by an id, which may be another video's name."""
        if 2 * sum(one.name in corpus.aliases for one in self.captions) <= len(self.captions):
            return self
        log.info("%s names the videos by the ids that the references give them.", self.path)
        captions = [
            replace(one, name=corpus.aliases.get(one.name, f"id {one.name}"))
            for one in self.captions
        ]
        return replace(self, captions=captions)


def read_predictions(path: Path, chosen: Chosen | None = None) -> PredictionFile:
    """Read a file or folder of predictions, and log how it was read."""
    columns = Columns(
        ("video", "prediction"), ("start", "end"), PREDICTION_ALIASES, chosen or Chosen()
    )
    read = _our_file(path) if is_ours(path) else _without_markup(_other_file(path, columns))
    if not read.captions and not read.grounded:
        raise VidgraphError(f"{path} holds no predictions. Check the path.")
    for one in read.captions:
        if not one.name:
            raise VidgraphError(f"{one.place}: the video's name is empty. Name it on every row.")
        if len(one.caption) > MAX_CAPTION_CHARACTERS:
            raise VidgraphError(f"{one.place}: {caption_fault(one.caption)}")
    return read


def _without_markup(read: PredictionFile) -> PredictionFile:
    """Keep only each answer, and warn of what was removed and of what may be a prompt."""
    parts = [(one, *split_markup(one.caption)) for one in read.captions]
    if marked := [(one.place, markup) for one, _, markup in parts if markup]:
        place, markup = marked[0]
        log.warning(
            "%s: %r is a chat model's markup, so it is not scored. Predictions with markup: %d.",
            *(place, markup[:200], len(marked)),
        )
    answers = {answer for _, answer, _ in parts}
    openings = Counter(found[1] for text in answers if (found := _OPENING.match(text)))
    opening, count = max(openings.items(), key=lambda item: item[1], default=("", 0))
    if count > max(1, len(answers) / 2):
        log.warning(
            "%s: most predictions start with %r, which is scored. If it is the prompt, remove it.",
            *(read.path, opening),
        )
    return replace(read, captions=[replace(one, caption=answer) for one, answer, _ in parts])


def _our_file(path: Path) -> PredictionFile:
    with laid_out_as(path, "vidgraph's own predictions"):
        ours = load_predictions(path)
    captions = [Candidate(f'{path}, "{id_}"', id_, one.caption) for id_, one in ours.items()]
    log.info("%s: a run's own predictions.", path)
    return PredictionFile(path, "corpus", captions, ours)


def _other_file(path: Path, columns: Columns) -> PredictionFile:
    if path.is_dir():
        tables = read_tables(path, find_tables(path), columns)
        return _of_rows(path, tables.rows, tables.reading)
    source = Source(path)
    content = {} if source.data.startswith(_BINARY) else source.json
    content = content if isinstance(content, dict) else {}
    if {type(value) for value in content.values()} == {str, type(None)}:
        name = next(name for name, value in content.items() if value is None)
        raise VidgraphError(f'{path}: "{name}" is null. Give it a caption, or remove it.')
    if not isinstance(results := content.get("results"), dict):
        table = open_table(source, columns)
        return _of_rows(path, table.rows, [f"{path}: {table.reading}"])
    log.info("%s: an official submission, in %s.", path, source.encoding)
    if any(isinstance(segments, dict) for segments in results.values()):
        mode = str(content.get("eval_mode") or "").strip().lower()
        return PredictionFile(path, "grounding", grounded=_grounded(path, results), eval_mode=mode)
    return PredictionFile(path, "activitynet", list(_dense(path, results)))


def _of_rows(path: Path, rows: list[Row], reading: list[str]) -> PredictionFile:
    captions = [
        Candidate(row.place, row["video"], row["prediction"], *map(row.seconds, ("start", "end")))
        for row in rows
    ]
    log.info("%s", "\n".join(reading))
    return PredictionFile(path, "corpus", captions)


def _dense(path: Path, results: dict[str, Any]) -> Iterator[Candidate]:
    for video, segments in results.items():
        if not isinstance(segments, list):
            raise VidgraphError(f'{path}, "{video}": write a list of `sentence` and `timestamp`.')
        for number, segment in enumerate(segments, 1):
            place = f'{path}, "{video}", entry {number}'
            with laid_out_as(place, "a dense-captioning submission"):
                start, end = map(_finite, segment["timestamp"])
                yield Candidate(place, video.strip(), segment["sentence"].strip(), start, end)


def _grounded(path: Path, results: dict[str, Any]) -> dict[tuple[str, str], list[GroundedWord]]:
    grounded = {}
    for video, segments in results.items():
        with laid_out_as(f'{path}, "{video}"', _GROUNDING):
            numbered = [(str(int(number)), segment) for number, segment in segments.items()]
        for number, segment in numbered:
            place = f'{path}, "{video}", segment {number}'
            if (video.strip(), number) in grounded:
                raise VidgraphError(f"{place} is there twice. Keep one.")
            with laid_out_as(place, _GROUNDING):
                grounded[video.strip(), number] = _words(segment)
    return grounded


def _words(segment: dict[str, Any]) -> list[GroundedWord]:
    """Scoring generated sentences needs no indices, and scoring true ones no classes."""
    boxes = segment["bbox_for_all_frames"]
    names = segment["clss"] if "idx_in_sent" not in segment else segment.get("clss")
    names = names or [""] * len(boxes)
    indices = segment.get("idx_in_sent") or [-1] * len(boxes)
    if not len(names) == len(indices) == len(boxes):
        raise ValueError("clss, idx_in_sent and bbox_for_all_frames differ in length")
    if any(len(box) < 4 for frames in boxes for box in frames):
        raise ValueError("a box has fewer than four numbers")
    return [
        GroundedWord(
            int(float(index)), name.strip(), [[*map(_finite, box[:4])] for box in frames], []
        )
        for index, name, frames in zip(indices, names, boxes, strict=True)
    ]


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not a finite number")
    return number
