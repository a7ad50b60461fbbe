"""Tells from their first lines which data set some files belong to."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from vidgraph.errors import VidgraphError, closest

_HEAD_BYTES = 1 << 14
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx")
_MSVD_CLIP = r"[\w-]{11}_\d+_\d+"
_COMMENTS = r"(?:\s*+#.*\n)*+\s*+"
_OBJECT = r"(?s)\s*+\{"
# Each part of a public data set, and what its file starts with. The first match counts.
_PARTS = {
    ("msvd", "mapping"): rf"\s*+{_MSVD_CLIP}[ \t]+vid\d+\s*$",
    ("msvd", "numbered"): r"\s*+vid\d+\t",
    ("msvd", "descriptions"): rf"{_COMMENTS}{_MSVD_CLIP}[ \t]+\w",
    ("msvd", "csv"): r"(?i)(?:.*\n){0,9}(?=.*video.?id)(?=.*worker.?id)(?=.*language).*description",
    ("msrvtt", "json"): rf'{_OBJECT}(?=.*"video_id")(?=.*"sen_id"|\s*"info".*"start time")',
    ("activitynet", "entities"): rf'{_OBJECT}(?=\s*"vocab"\s*:\s*\[|.*"process_clss")',
    ("activitynet", "captions"): rf'{_OBJECT}(?=.*"timestamps"\s*:\s*\[)(?=.*"sentences"\s*:)',
    ("activitynet", "splits"): rf'{_OBJECT}\s*"(training|validation|testing|hidden_test)"\s*:'
    r'\s*\[\s*("|\])',
}
# These only name or divide the clips, so they count even when one file beside them is given.
_COMPANIONS = ("mapping", "splits")
_EXPECTED = {
    "msvd": "sents_*_lc_nopunc.txt, AllVideoDescriptions.txt or video_corpus.csv",
    "msrvtt": "train_val_videodatainfo.json and test_videodatainfo.json",
    "activitynet": "train.json, val_1.json, val_2.json and the ActivityNet-Entities files",
}


@dataclass(frozen=True)
class AnnotationFiles:
    path: Path  # As given.
    kind: str
    parts: dict[str, list[Path]]

    def __getitem__(self, part: str) -> list[Path]:
        return self.parts.get(part, [])


def find_annotations(path: Path, kind: str | None = None) -> AnnotationFiles:
    """The kind `table`, like none, gives way to files that are plainly a public data set's."""
    if not path.exists():
        names = [file.name for file in _files_in(path.parent)]
        raise VidgraphError(
            f"{path} does not exist{closest(path.name, names)}. Put the captions there, or set "
            "`captions` to their file or folder."
        )
    given = _files_in(path) if path.is_dir() else [path]
    found = _parts_by_kind(given)
    if kind in _EXPECTED:
        if kind not in found:
            raise VidgraphError(
                f"{path} holds no annotations of {kind}. Set `captions` to the folder with "
                f"{_EXPECTED[kind]}, or set `kind: table` for a table of your own."
            )
    elif len(found) > 1:
        raise VidgraphError(
            f"{path} holds files of {' and '.join(found)}. Give each data set its own folder."
        )
    elif found:
        [kind] = found
    else:
        return AnnotationFiles(path, "table", {"table": _tables(path, given)})
    parts = found[kind]
    if not path.is_dir() and kind != "msrvtt":
        beside = _parts_by_kind(_files_in(path.parent)).get(kind, {})
        parts |= {part: beside[part] for part in _COMPANIONS if part in beside}
    return AnnotationFiles(path, kind, parts)


def _files_in(folder: Path) -> list[Path]:
    """Less hidden files and Excel's lock files."""
    suffixes = (*_TABLE_SUFFIXES, ".txt")
    return sorted(f for f in folder.glob("[!.~]*") if f.suffix.lower() in suffixes and f.is_file())


def _tables(path: Path, given: list[Path]) -> list[Path]:
    if not given:
        inner = [folder for folder in sorted(path.glob("[!.]*")) if _files_in(folder)]
        raise VidgraphError(
            f"{path} holds no table of captions. Name the file, or the folder that it is in"
            + (f", such as {inner[0]}." if inner else ".")
        )
    # Beside other tables, a .txt file is a note.
    return [file for file in given if file.suffix.lower() in _TABLE_SUFFIXES] or given


def _parts_by_kind(files: list[Path]) -> dict[str, dict[str, list[Path]]]:
    found: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    for file in files:
        head = _head(file)
        for (kind, part), start in _PARTS.items():
            if re.match(start, head, re.MULTILINE):
                found[kind].setdefault(part, []).append(file)
                break
    return dict(found)


def _head(file: Path) -> str:
    if not file.is_file():  # A pipe can be read only once.
        return ""
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise VidgraphError(f"{file}: {error.strerror}. Check the path.") from error
    return re.sub(r"\r\n?", "\n", head.decode(json.detect_encoding(head), errors="replace"))
