"""The data sets that can be read, and which of them some files belong to."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name

from vidgraph.corpus.annotations import AnnotationFiles, ReaderSpec
from vidgraph.corpus.folders import TABLE_SUFFIXES, find_tables
from vidgraph.errors import VidgraphError, closest

READERS: dict[str, ReaderSpec] = {
    "table": resolve_name("vidgraph.corpus.own_table:READER"),
    "shapes": resolve_name("vidgraph.corpus.shapes:READER"),
    "msvd": resolve_name("vidgraph.corpus.msvd:READER"),
    "msrvtt": resolve_name("vidgraph.corpus.msrvtt:READER"),
    "activitynet": resolve_name("vidgraph.corpus.activitynet:READER"),
}
_HEAD_BYTES = 1 << 14


def find_annotations(
    path: Path, kind: str = "table", video_stems: Collection[str] = ()
) -> AnnotationFiles:
    """The kind `table` gives way to files that are plainly a public data set's."""
    if not path.exists():
        names = [file.name for file in _files_in(path.parent)]
        raise VidgraphError(
            f"{path} does not exist{closest(path.name, names)}. Put the captions there, or set "
            "`data.captions` to their file or folder."
        )
    given = _files_in(path) if path.is_dir() else [path]
    found = _parts_by_kind([file for file in given if file.stem not in video_stems])
    if kind == "table" and len(found) > 1:
        raise VidgraphError(
            f"{path} holds files of {' and '.join(found)}. Give each its own folder."
        )
    if kind == "table" and found:
        [kind] = found
    reader = READERS[kind]
    if not reader.parts or (reader.recognises and not found):
        return AnnotationFiles(path, kind, find_tables(path, video_stems), video_stems)
    if kind not in found:
        raise VidgraphError(
            f"{path} holds no annotations of {kind}. Set `captions` to the folder with "
            f"{reader.expected}, or set `kind: table` for a table of your own."
        )
    parts = found[kind]
    if reader.companions and not path.is_dir():
        beside = _parts_by_kind(_files_in(path.parent)).get(kind, {})
        parts |= {part: beside[part] for part in reader.companions if part in beside}
    return AnnotationFiles(path, kind, parts, video_stems)


def _files_in(folder: Path) -> list[Path]:
    """Less hidden files and Excel's lock files."""
    suffixes = (*TABLE_SUFFIXES, ".txt")
    return sorted(f for f in folder.glob("[!.~]*") if f.suffix.lower() in suffixes and f.is_file())


def _parts_by_kind(files: list[Path]) -> dict[str, dict[str, list[Path]]]:
    found: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    starts = [(kind, *part) for kind, reader in READERS.items() for part in reader.parts.items()]
    for file in files:
        head = _head(file)
        for kind, part, start in starts:
            if re.match(start, head, re.MULTILINE):
                found[kind].setdefault(part, []).append(file)
                break
    return dict(found)


def _head(file: Path) -> str:
    """Only its ASCII, which is all that the patterns need, and is alike in every encoding."""
    if not file.is_file():  # A pipe can be read only once.
        return ""
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise VidgraphError(f"{file}: {error.strerror}. Check the path.") from error
    return re.sub(r"\r\n?", "\n", head.replace(b"\0", b"").decode("ascii", "ignore"))
