"""Reads files of captions that anyone wrote. The kind of file is told from its content."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from vidgraph.corpus.annotations import expecting_layout
from vidgraph.corpus.columns import ALIASES
from vidgraph.corpus.table import read_table
from vidgraph.corpus.text import MAX_CAPTION_CHARACTERS, caption_fault
from vidgraph.errors import VidgraphError
from vidgraph.io.files import is_ours
from vidgraph.io.text import decode, parse_json, read_bytes
from vidgraph.models.predictions import GroundedWord, Prediction, load_predictions

_ALIASES = {
    **ALIASES,
    "video": (*ALIASES["video"], "vid", "id", "name"),
    # A table with both a prediction and a `caption` has the reference in the latter.
    "prediction": (
        *("predicted caption", "generated caption", "pred", "hypothesis", "caption"),
        *ALIASES["caption"],
    ),
}
_WRAPPER_KEYS = {"caption", "image_id", "id", "cap_id"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ONE_OBJECT = re.compile(r'\s*\{\s*"(?![^\n]*\}[ \t]*\n\s*\{)')  # And not JSON Lines.
laid_out_as = partial(expecting_layout, cure="See docs/how-to/scoring.md.")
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


def read_predictions(path: Path) -> PredictionFile:
    read = _our_file(path) if is_ours(path) else _other_file(path)
    if not read.captions and not read.grounded:
        raise VidgraphError(f"{path} holds no predictions. Check the path.")
    for one in read.captions:
        if not one.name:
            raise VidgraphError(f"{one.place}: the video's name is empty. Name it on every row.")
        if len(one.caption) > MAX_CAPTION_CHARACTERS:
            raise VidgraphError(f"{one.place}: {caption_fault(one.caption)}")
    return read


def _our_file(path: Path) -> PredictionFile:
    with laid_out_as(path, "vidgraph's own predictions"):
        ours = load_predictions(path)
    captions = [Candidate(f'{path}, "{id_}"', id_, one.caption) for id_, one in ours.items()]
    return PredictionFile(path, "corpus", captions, ours)


def _other_file(path: Path) -> PredictionFile:
    text = _text(path)
    content = parse_json(text, str(path)) if _ONE_OBJECT.match(text) else {}
    results = content.get("results")
    if content and results is None and all(map(_is_wrapped_caption, content.values())):
        places = ((f'{path}, "{name}"', name.strip(), value) for name, value in content.items())
        captions = [Candidate(at, name, _only_caption(json.dumps(v), at)) for at, name, v in places]
        return PredictionFile(path, "corpus", captions)
    if {type(value) for value in content.values()} == {str, type(None)}:
        name = next(name for name, value in content.items() if value is None)
        raise VidgraphError(f'{path}: "{name}" is null. Give it a caption, or remove it.')
    if not isinstance(results, dict):
        return PredictionFile(path, "corpus", list(_rows(path)))
    if any(isinstance(segments, dict) for segments in results.values()):
        mode = str(content.get("eval_mode") or "").strip().lower()
        return PredictionFile(path, "grounding", grounded=_grounded(path, results), eval_mode=mode)
    return PredictionFile(path, "activitynet", list(_dense(path, results)))


def _is_wrapped_caption(value: Any) -> bool:
    """As in `{"video1": [{"caption": "a dog runs"}]}`, which pycocoevalcap's tokenizer takes."""
    item = value[0] if isinstance(value, list) and len(value) == 1 else value
    return isinstance(item, dict) and "caption" in item and item.keys() <= _WRAPPER_KEYS


def _rows(path: Path) -> Iterator[Candidate]:
    try:
        rows = read_table(path, ("video", "prediction"), ("start", "end"), _ALIASES)
    except VidgraphError:
        if not (plain := headerless_rows(path)):
            raise
        yield from plain
        return
    for row in rows:
        caption = _only_caption(row["prediction"], row.place)
        yield Candidate(row.place, row["video"], caption, row.seconds("start"), row.seconds("end"))


def _only_caption(cell: str, place: str) -> str:
    """pycocoevalcap's own input wraps each caption in a list, which a cell holds as JSON."""
    if not cell.startswith(('["', '[{"', '{"', "[]")):
        return cell
    with laid_out_as(place, "pycocoevalcap's input, a list of one caption"):
        value = json.loads(cell)
        [item] = value if isinstance(value, list) else [value]
        return str((item["caption"] if isinstance(item, dict) else item) or "").strip()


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
        GroundedWord(int(index), name.strip(), [[*map(_finite, box[:4])] for box in frames], [])
        for index, name, frames in zip(indices, names, boxes, strict=True)
    ]


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not a finite number")
    return number


def _text(path: Path) -> str:
    if path.is_fifo() or path.is_char_device():
        raise VidgraphError(f"{path} is a pipe, which can be read only once. Save it as a file.")
    data = read_bytes(path)
    return "" if data.startswith(_WORKBOOKS) else decode(data, path)


def headerless_rows(path: Path) -> list[Candidate]:
    """Empty unless each line is a name, a tab and a caption, as RMN's files are."""
    lines = enumerate(_text(path).split("\n"), 1)
    rows = [(f"{path}, line {number}", line.split("\t")) for number, line in lines if line.strip()]
    if any(len(cells) != 2 for _, cells in rows):
        return []
    return [Candidate(place, name.strip(), text.strip()) for place, (name, text) in rows]
