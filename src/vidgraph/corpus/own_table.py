"""A user's own table: a row for each caption, and if they like its boxes as JSON."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from vidgraph.corpus.annotations import AnnotationFiles, Annotations, ReaderSpec
from vidgraph.corpus.folders import IN_THE_TABLE, read_tables
from vidgraph.corpus.text import caption_fault, sentence_of, words_of
from vidgraph.corpus.types import NO_SPLIT, SPLITS, Box, Caption, Clip, Corpus
from vidgraph.errors import VidgraphError, closest
from vidgraph.io.text import parse_json
from vidgraph.tables.cells import parse_seconds
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import SOURCE, SPLIT_NAMES, split_of_path
from vidgraph.tables.layouts.json_files import ALSO_NAMED
from vidgraph.tables.lookalikes import say_which
from vidgraph.tables.markup import prompt_in
from vidgraph.tables.names import normal_name, without_extension
from vidgraph.tables.table import Row

_IGNORE_SPLIT = say_which("split=")
_NAMED = 10
_BOX_KEYS = ("word", "time", "box", "class", "occurrence")
_BOXES = '[{"word": "dog", "time": 1.5, "box": [10, 20, 110, 90]}]'
_Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class _Entry:
    place: str
    video: str
    span: _Span
    split: str | None
    caption: Caption
    objects: tuple[Box, ...]
    source: str


def read_own_table(files: AnnotationFiles) -> Annotations:
    """Reads the clips. They have no split unless the tables or the videos' folders give one."""
    optional = ("start", "end", "split", "boxes", "checked", "hash", SOURCE)
    columns = Columns(("video", "caption"), optional, chosen=files.chosen)
    tables = read_tables(files.path, files.parts, columns, files.find_video)
    entries, problems = [], []
    # The review page keeps a row, checked and without a caption, for a clip that is left out.
    kept = [row for row in tables.rows if row["caption"] or not _is_checked(row)]
    if not kept:
        raise VidgraphError(f"{files.path} has no rows. Add a row for each caption.")
    for row in kept:
        try:
            entries.append(_entry(row))
            if not files.chosen.lacks("times"):
                _refuse_times_in_a_url(row)
        except VidgraphError as error:
            problems.append(str(error))

    videos, split_from = _by_video(entries), " and ".join(tables.split_from)
    by_folder = {} if split_from or files.chosen.lacks("split") else _folder_splits(videos, files)
    clips, places = [], {}
    for rows in videos:
        video = rows[0].video
        places[video] = rows[0].place
        split = next((row.split for row in rows if row.split), by_folder.get(video))
        if split_from and (fault := _split_fault(rows)):
            problems.append(fault)
        elif video in by_folder and not split:
            problems.append(
                f'{rows[0].place}: "{video}" is in no folder named train, val or test, though '
                f"others are. Move it, add a `split` column, or ignore folders with "
                f"{_IGNORE_SPLIT}."
            )
        clips += _clips(video, split or NO_SPLIT, rows)
    boxes = [box for entry in entries for box in (*entry.caption.boxes, *entry.objects)]
    classes = tuple(sorted({name for box in boxes for name in box.classes}))
    [paths] = files.parts.values()
    names = [str(p.relative_to(files.path)) if files.path.is_dir() else p.name for p in paths]
    source = ", ".join(names) if len(names) <= _NAMED else f"{len(names):,} files in {files.path}"
    origin = split_from or ("the videos' folders" if by_folder else "")
    reading = (*tables.reading, *([f"The split is from {origin}."] if origin else []))
    if left_out := len(tables.rows) - len(kept):
        reading += (f"Rows that are checked and have no caption are left out: {left_out:,}.",)
    aliases = {row[ALSO_NAMED]: row["video"] for row in tables.rows if row[ALSO_NAMED]}
    cut = {rows[0].video: row.source for rows in videos for row in reversed(rows) if row.source}
    corpus = Corpus(tuple(clips), source, classes, reading=reading, aliases=aliases, sources=cut)
    stated, notes = IN_THE_TABLE in tables.split_from, _prompts(kept)
    return Annotations(corpus, problems, notes, places=places, rows=kept, split_stated=stated)


def _prompts(rows: list[Row]) -> list[str]:
    """Warn of captions that are whole chats. They stay, as only their owner can be sure."""
    marked = [(row.place, prompt) for row in rows if (prompt := prompt_in(row["caption"]))]
    return [
        f"{place}: {prompt[:200]!r} looks like a chat's prompt, but is read as part of the "
        f"caption. If it is one, keep only the answer. Captions like it: {len(marked):,}."
        for place, prompt in marked[:1]
    ]


def _is_checked(row: Row) -> bool:
    return row["checked"].casefold() not in ("", "no", "n", "false", "0")


def _folder_splits(videos: list[list[_Entry]], files: AnnotationFiles) -> dict[str, str | None]:
    """By the typed path, or else the file's. One such folder alone may be of videos of trains."""
    splits = {}
    for video in (rows[0].video for rows in videos):
        found = files.find_video(video)
        paths = [normal_name(video), *(found if len(found) == 1 else ())]
        split = next(filter(None, map(split_of_path, paths)), None)
        if split or len(found) == 1 or (not files.video_stems and "/" in paths[0]):
            splits[video] = split
    return splits if len(set(splits.values()) - {None}) > 1 else {}


def _refuse_times_in_a_url(row: Row) -> None:
    """A media fragment, such as `#t=10,20`, plays only a part of the video."""
    fragment = re.fullmatch(r"https?://[^#]+(#(?:.*&)?t=.+)", row["video"])
    if fragment and not (row["start"] or row["end"]):
        raise VidgraphError(
            f'{row.place}: the video\'s URL has times, "{fragment[1][:40]}". Give them as `start` '
            f"and `end`. If the captions describe whole videos, use {say_which('times=')}."
        )


def _entry(row: Row) -> _Entry:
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
    split = SPLIT_NAMES.get(row["split"].casefold())
    if row["split"] and not split:
        hint = closest(row["split"].casefold(), SPLITS)
        raise VidgraphError(
            f'{row.place}: "{row["split"][:40]}" is not a split{hint}. Use train, val or test, '
            f"or have all chosen for you with {_IGNORE_SPLIT}."
        )
    caption = Caption(row["caption"])
    objects: tuple[Box, ...] = ()
    if row["boxes"]:
        words = words_of(caption.text)
        boxes = _boxes(row["boxes"], words, span, row.place)
        caption = Caption(caption.text, tuple(words), tuple(box for box in boxes if box.words))
        objects = tuple(box for box in boxes if not box.words)
    return _Entry(row.place, row["video"], span, split, caption, objects, normal_name(row[SOURCE]))


def _boxes(cell: str, words: list[str], span: _Span, place: str) -> list[Box]:
    """A box without a word marks an object that the caption does not name."""
    items = parse_json(cell, f"{place}, `boxes`", numbers_as_text=True)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise VidgraphError(f"{place}: `boxes` is not a list of objects. Write it as {_BOXES}.")
    return [_box(item, words, span, f"{place}, box {n}") for n, item in enumerate(items, 1)]


def _box(item: dict[str, Any], words: list[str], span: _Span, place: str) -> Box:
    fields = {key.strip().lower(): value for key, value in item.items() if value is not None}
    for key in fields:
        if key not in _BOX_KEYS:
            hint, known = closest(key, _BOX_KEYS), ", ".join(_BOX_KEYS)
            raise VidgraphError(f'{place}: no such key "{key}"{hint}. Use {known}.')
    time = parse_seconds(str(fields.get("time", "")), f"{place}, `time`")
    given = fields.get("word", [])
    phrases = [str(phrase) for phrase in (given if isinstance(given, list) else [given])]
    name = str(fields.get("class", "")).strip()
    if time is None or not (phrases or name):
        raise VidgraphError(f"{place} needs a `time`, and a `word` or `class`, as in {_BOXES}.")
    start, end = span
    if not (start or 0) <= time <= (math.inf if end is None else end):
        raise VidgraphError(
            f"{place}: {time:g} s lies outside the row's start and end. "
            "Count it from the start of the video."
        )
    tokens = tuple(_token(phrase, words, fields.get("occurrence"), place) for phrase in phrases)
    classes = tuple(name or words[token] for token in tokens) or (name,)
    return Box(_corners(fields.get("box"), place), classes, tokens, time=time)


def _corners(given: Any, place: str) -> tuple[float, ...]:
    try:
        x1, y1, x2, y2 = corners = tuple(map(float, given if isinstance(given, list) else ()))
        valid = all(map(math.isfinite, corners)) and x1 < x2 and y1 < y2
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise VidgraphError(
            f"{place}: write `box` as its corners [left, top, right, bottom], not as a size."
        )
    if max(corners) <= 1:
        raise VidgraphError(f"{place}: `box` holds fractions of the frame. Give it in pixels.")
    return corners


def _token(phrase: str, words: list[str], occurrence: Any, place: str) -> int:
    """Of several words, such as `red car`, the last one gets the box."""
    wanted = words_of(phrase)
    found = [at for at in range(len(words)) if wanted and words[: at + 1][-len(wanted) :] == wanted]
    if not found:
        hint = closest(sentence_of(wanted), words)
        raise VidgraphError(f'{place}: the caption has no "{phrase}"{hint}. Use a word of it.')
    choices = {str(number): at for number, at in enumerate(found, 1)}
    if occurrence is None and len(found) == 1:
        return found[0]
    if str(occurrence) not in choices:
        raise VidgraphError(
            f'{place}: the caption has "{phrase}" {len(found)} times. '
            f"Say which one, with `occurrence` from 1 to {len(found)}."
        )
    return choices[str(occurrence)]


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
            f"Give it one, or have all chosen for you with {_IGNORE_SPLIT}."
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
