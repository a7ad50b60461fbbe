"""A user's own table: a row for each caption."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec, caption_fault
from vidgraph.corpus.locate import normal_name, without_extension
from vidgraph.corpus.own_boxes import parse_boxes
from vidgraph.corpus.table import Row, read_table
from vidgraph.corpus.text import words_of
from vidgraph.corpus.types import SPLITS, Box, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError, closest

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class _Entry:
    place: str
    video: str
    span: _Span
    split: str | None
    caption: Caption
    objects: tuple[Box, ...]


def hashed_split(video: str) -> str:
    """80% train, 10% val and 10% test, by the name alone, so that a new video moves no other."""
    name = without_extension(normal_name(video)).casefold()
    tenth = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % 10
    return {8: "val", 9: "test"}.get(tenth, "train")


def read_own_table(files: AnnotationFiles) -> Annotations:
    entries, problems = [], []
    for path in files["table"]:
        # In a folder, train.csv, val.csv and test.csv need no `split` column.
        file_split = _SPLIT_NAMES.get(path.stem.lower()) if len(files["table"]) > 1 else None
        for row in _rows(path):
            try:
                entries.append(_entry(row, file_split))
            except VidgraphError as error:
                problems.append(str(error))

    clips, places = [], {}
    splits_given = any(entry.split for entry in entries)
    for rows in _by_video(entries):
        video = rows[0].video
        places[video] = rows[0].place
        split = next((row.split for row in rows if row.split), None) or hashed_split(video)
        if splits_given and (fault := _split_fault(rows)):
            problems.append(fault)
        clips += _clips(video, split, rows)
    boxes = [box for entry in entries for box in (*entry.caption.boxes, *entry.objects)]
    classes = tuple(sorted({name for box in boxes for name in box.classes}))
    source = ", ".join(path.name for path in files["table"])
    return Annotations(Corpus(tuple(clips), source, classes), problems, places=places)


def _rows(path: Path) -> list[Row]:
    rows = read_table(path, ("video", "caption"), ("start", "end", "split", "boxes"))
    if not rows:
        raise VidgraphError(f"{path} has no rows. Add a row for each caption.")
    return rows


def _entry(row: Row, file_split: str | None) -> _Entry:
    if not normal_name(row["video"]):
        raise VidgraphError(f"{row.place}: `video` is empty. Name the video on every row.")
    if fault := caption_fault(row["caption"]):
        raise VidgraphError(f"{row.place}: {fault}")
    start, end = span = row.seconds("start"), row.seconds("end")
    if end is not None and end <= (start or 0):
        raise VidgraphError(
            f"{row.place}: `end` ({row['end']}) is not after `start` ({row['start'] or 0}). "
            "Give both as times in the video, or leave both empty for all of it."
        )
    split = _SPLIT_NAMES.get(row["split"].casefold()) if row["split"] else file_split
    if row["split"] and not split:
        hint = closest(row["split"].casefold(), SPLITS)
        raise VidgraphError(
            f'{row.place}: "{row["split"][:40]}" is not a split{hint}. Use train, val or test.'
        )
    caption = Caption(row["caption"])
    objects: tuple[Box, ...] = ()
    if row["boxes"]:
        words = words_of(caption.text)
        boxes = parse_boxes(row["boxes"], words, span, row.place)
        caption = Caption(caption.text, tuple(words), tuple(box for box in boxes if box.words))
        objects = tuple(box for box in boxes if not box.words)
    return _Entry(row.place, row["video"], span, split, caption, objects)


def _by_video(entries: list[_Entry]) -> list[list[_Entry]]:
    """`a` and `a.mp4` are one video, unless there is also an `a.avi`."""
    names = {video: normal_name(video) for video in {entry.video for entry in entries}}
    extended = defaultdict(set)
    for name in names.values():
        if (stem := without_extension(name)) != name:
            extended[stem].add(name)
    full_names = {stem: min(full) for stem, full in extended.items() if len(full) == 1}
    groups = defaultdict(list)
    for entry in entries:
        groups[full_names.get(names[entry.video], names[entry.video])].append(entry)
    return list(groups.values())


def _split_fault(rows: list[_Entry]) -> str | None:
    """One row of a video is enough to give its split."""
    given = [row for row in rows if row.split]
    if not given:
        return (
            f'{rows[0].place}: "{rows[0].video}" has no split, though other videos do. '
            "Fill it in, or remove the column to have the splits chosen for you."
        )
    if other := next((row for row in given if row.split != given[0].split), None):
        return (
            f'{other.place}: "{other.video}" is in two splits: {other.split} here, and '
            f"{given[0].split} in {given[0].place}. Keep all of a video's rows in one split."
        )
    return None


def _clips(video: str, split: str, rows: list[_Entry]) -> list[Clip]:
    by_span = defaultdict(list)
    for row in rows:
        by_span[row.span[0] or 0.0, row.span[1]].append(row)
    clips = []
    for (start, end), same in by_span.items():
        whole = not start and end is None
        id_ = video if whole else f"{video}@{start:.12g}-{'' if end is None else f'{end:.12g}'}"
        captions = tuple(row.caption for row in same)
        objects = tuple(box for row in same for box in row.objects)
        if objects:  # `Clip.objects` is every object, and so includes the named ones.
            named = (box for caption in captions for box in caption.boxes)
            objects += tuple(Box(box.xyxy, box.classes[:1], time=box.time) for box in named)
        given_start = same[0].span[0] if whole else start
        unique = tuple(dict.fromkeys(objects))
        clips.append(Clip(id_, video, split, captions, given_start, end, objects=unique))
    return clips


READER = ReaderSpec(read_own_table)
