"""Finds the files that hold a folder's captions, and reads them as one table."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from vidgraph.corpus.locate import files_under
from vidgraph.errors import VidgraphError
from vidgraph.io.picture_clips import PICTURE_EXTENSIONS
from vidgraph.tables.chosen import quoted
from vidgraph.tables.columns import Columns
from vidgraph.tables.headings import split_named, split_of_path
from vidgraph.tables.layouts.line_pairs import video_list_of
from vidgraph.tables.layouts.registry import LAYOUTS, SIDECARS
from vidgraph.tables.layouts.source import Source
from vidgraph.tables.layouts.text_files import video_of
from vidgraph.tables.names import clip_stem, normal_name
from vidgraph.tables.table import Row, Table, open_table

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
IN_THE_TABLE = "the annotations themselves"
_SUBTITLES = (".srt", ".vtt")
_TEXTS = (".txt", ".caption", ".captions", ".cap", ".text")  # In order of preference.
_READABLE = (*TABLE_SUFFIXES, *_SUBTITLES, *_TEXTS)
FindVideo = Callable[[str], list[str]]
_NOTE = re.compile(
    r"(readme|licen[cs]e|notes?|copying|dataset_infos?|dataset_dict|state|\w*stats|prompts|videos)\.",
    re.I,
)


@dataclass(frozen=True)
class Tables:
    rows: list[Row]
    reading: list[str]  # A line for each way in which files were read.
    split_from: list[str]  # Where the rows that have a split got it.


def find_tables(path: Path, video_stems: Collection[str] = ()) -> dict[str, list[Path]]:
    """As `table`, or as `sidecar` if each is the plain caption of the video of its name."""
    if not path.is_dir():
        return {"table": [path]}
    names = sorted(
        name for name in files_under(path) if not name.rpartition("/")[2].startswith("~")
    )
    names = _without_whispers_copies(names)
    clips = {stem for name in names if (stem := clip_stem(name)) != name}

    def ending(*suffixes: str) -> list[str]:
        return [name for name in names if name.lower().endswith(suffixes)]

    def is_note(name: str) -> bool:
        noted = name.endswith((*_TEXTS, ".json")) and _NOTE.match(PurePosixPath(name).name)
        return bool(noted) and name.rpartition(".")[0] not in clips

    by_stem: dict[str, str] = {}
    for name in (name for suffix in _TEXTS for name in ending(suffix) if not is_note(name)):
        by_stem.setdefault(name.rpartition(".")[0], name)
    texts = sorted(by_stem.values())
    subtitles, tables = ending(*_SUBTITLES), ending(*TABLE_SUFFIXES)
    paired = [name for name in ending(".txt") if video_list_of(path / name)]
    if (
        texts or subtitles or paired
    ):  # Downloaders leave a JSON file of facts beside each video too.
        tables = [name for name in tables if re.sub(r"(\.info)?\.json$", "", name) not in clips]
    tables = [name for name in tables if not is_note(name)] or ([] if texts else tables)
    if tables:
        outer = [name for name in tables if "/" not in name]
        sidecars = all(name.rpartition(".")[0] in clips for name in outer)
        return {"table": [path / name for name in (tables if sidecars else outer)]}
    stems = {PurePosixPath(clip_stem(str(stem))).name for stem in video_stems}
    beside = any(
        stem in clips or stem.rpartition("/")[2] in stems for stem in map(clip_stem, by_stem)
    )
    if subtitles and beside:
        raise VidgraphError(
            f"{path} has captions both as text ({texts[0]}) and as subtitles ({subtitles[0]}). "
            "Move one kind to a folder of its own, and name that."
        )
    if subtitles:
        return {"table": _one_for_each_video([path / name for name in subtitles])}
    if paired and not beside and not any(_is_tabular(path / name, True) for name in paired):
        return {"table": [path / name for name in paired]}
    if not texts:
        raise VidgraphError(
            f"{path} holds no captions: no table, no subtitles, and no .txt file beside a video. "
            "Name their file, or the folder that it is in."
        )
    sidecar = beside or not (video_stems or _is_tabular(path / texts[0]))
    return {"sidecar" if sidecar else "table": [path / name for name in texts]}


def _without_whispers_copies(names: list[str]) -> list[str]:
    """Whisper writes a transcript in five formats. Keep only its JSON."""
    present, copies = set(names), set()
    for stem in (name.removesuffix(".json") for name in names if name.endswith(".json")):
        if (others := {f"{stem}{suffix}" for suffix in (".txt", ".tsv", *_SUBTITLES)}) <= present:
            copies |= others
    return [name for name in names if name not in copies]


def _is_tabular(file: Path, may_be_long: bool = False) -> bool:
    """For a text file, where no video's name can tell."""
    text = Source(file).text
    first = text.strip().partition("\n")[0]
    return (
        "\t" in first
        or first.startswith(("[{", "{", "sep="))
        or (text.count("\n") > 50 and not may_be_long)
        or any(
            Columns(("video", "caption")).are_in(line.split(mark))
            for line in text.split("\n")
            for mark in ",;|"
        )
    )


def _one_for_each_video(subtitles: list[Path]) -> list[Path]:
    first: dict[Path, Path] = {}
    for file in subtitles:
        if (other := first.setdefault(file.with_name(video_of(file)), file)) != file:
            raise VidgraphError(f"{other} and {file} are subtitles of one video. Keep one of them.")
    return subtitles


def read_tables(
    path: Path, parts: dict[str, list[Path]], columns: Columns, find_video: FindVideo = lambda _: []
) -> Tables:
    """`parts` are what `find_tables` found at `path`."""
    [(kind, files)] = parts.items()
    rows, readings, split_from = [], defaultdict(list), dict[str, None]()
    inside = sorted(files_under(path)) if path.is_dir() else []
    forms = {form for name in inside for form in (name, clip_stem(name))}
    clips = {path / clip_stem(name) for name in inside if clip_stem(name) != name}
    splits = not columns.chosen.lacks("split") and "split" in columns.optional
    tables, read = _opened(kind, files, columns, clips, find_video)
    for file, table in tables.items():
        name, own = str(file.relative_to(path)) if inside else str(file), table.rows
        readings[table.reading].append(name)
        if any(row["split"] for row in own):
            split_from[IN_THE_TABLE] = None
        of_one_video = table.layout.of_one_video
        if inside and (folder := name.rpartition("/")[0]):
            # train/0.mp4 and test/0.mp4 are two videos, which their tables both call 0.mp4.
            videos = {row["video"]: f"{folder}/{row['video']}" for row in own if row["video"]}
            if of_one_video or any(
                whole in forms or len(find_video(whole)) == 1 < len(find_video(video))
                for video, whole in videos.items()
            ):
                own = [_with(row, video=videos.get(row["video"], "")) for row in own]
        if of_one_video and own and (picture := _picture_for(own[0]["video"], find_video)):
            readings["No video has its name, so it describes the picture that has."].append(name)
            own = [_with(row, video=picture) for row in own]
        split = splits and files[1:] and (split_named(file.stem) or split_of_path(name))
        if split and not of_one_video and not all(row["split"] for row in own):
            split_from["the tables' names and folders"] = None
            own = [_with(row, split=row["split"] or split) for row in own]
        rows += own
    unread = [
        name for name in inside if name.lower().endswith(_READABLE) and path / name not in read
    ]
    lists = [name for name in unread if (path / name).with_suffix("") not in clips]  # No sidecars.
    if splits and not split_from and (listed := _split_lists(path, lists)):
        split_from[", ".join(listed)] = None
        by_video = {video: split for own in listed.values() for video, split in own.items()}
        rows = [_with(row, split=by_video.get(_bare(row["video"]), "")) for row in rows]
        unread = [name for name in unread if name not in listed]
    lines = [f"{_some(names)}: {reading}" for reading, names in readings.items()]
    lines += [f"Not read in {path}: {quoted(unread)}."] if unread else []
    return Tables(rows, lines, list(split_from))


def _opened(
    kind: str, files: list[Path], columns: Columns, clips: set[Path], find_video: FindVideo
) -> tuple[dict[Path, Table], set[Path]]:
    """Return each file's table, and all the files that went into them. `clips` lack extensions."""
    tables, companions = {}, set()
    for file in files:
        source = Source(file, file.with_suffix("") in clips or bool(find_video(file.stem)))
        tables[file] = open_table(source, columns, SIDECARS if kind == "sidecar" else ())
        companions.update(source.companions)
    # Beside a table of captions, a JSON file for each video is a transcript or a downloader's.
    sidecars = {f for f, table in tables.items() if table.layout is LAYOUTS["json-sidecar"]}
    tables = {file: table for file, table in tables.items() if file not in sidecars} or tables
    return tables, {*tables, *companions}


def _picture_for(name: str, find_video: FindVideo) -> str | None:
    """Return the name with a picture's extension, if only that finds a file."""
    if find_video(name):
        return None
    pictures = (f"{name}.{extension}" for extension in sorted(PICTURE_EXTENSIONS))
    return next(filter(find_video, pictures), None)


def _with(row: Row, **cells: str) -> Row:
    return replace(row, cells=row.cells | cells)


def _bare(video: str) -> str:
    return clip_stem(normal_name(video).rpartition("/")[2])


def _split_lists(path: Path, names: list[str]) -> dict[str, dict[str, str]]:
    """Files such as train_list.txt, with a video on each line. By file: video -> split."""
    lists = {
        name: split for name in names if name.endswith(".txt") and (split := split_named(name))
    }
    if len(set(lists.values())) < 2:
        return {}
    return {
        name: dict.fromkeys(map(_bare, map(str.strip, Source(path / name).text.split("\n"))), split)
        for name, split in lists.items()
    }


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
