"""Keeps a caption folder's review page current."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vidgraph.cache.keys import step_key
from vidgraph.captioning.folder.corrections import Corrections
from vidgraph.captioning.folder.store import Entry, FolderStore
from vidgraph.captioning.folder.table import Correction
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.writers.review import PAGE_FILE, Reviewed, page_parts
from vidgraph.captioning.writers.stills import STILLS_VERSION, Stills, still_times, stills_of
from vidgraph.errors import disk_full_explained
from vidgraph.io.files import Format, file_digest
from vidgraph.io.locks import locked
from vidgraph.io.records import read_record, write_record
from vidgraph.predictions import Prediction
from vidgraph.video.worker import DecoderProcess

STILLS_FORMAT = Format("caption-stills", 1)
log = logging.getLogger(__name__)


def has_page(store: FolderStore) -> bool:
    return store.files.record_file(PAGE_FILE).exists() and (store.path / PAGE_FILE).exists()


def cached_stills(
    store: FolderStore, decoder: DecoderProcess, entry: Entry, segments: Sequence[Prediction]
) -> Stills:
    """Return the pictures of a video's segments, decoding them only once."""
    times = [[one.start, one.end, still_times(one)] for one in segments]
    file = store.records / "stills" / f"{step_key(STILLS_VERSION, entry.content, times)}.json"
    if (stills := read_record(file, STILLS_FORMAT, Stills)) is None:
        stills = decoder.call(stills_of, store.absolute(entry.path), segments)
        with store.lock():
            write_record(file, STILLS_FORMAT, stills)
    return stills


def write_page(
    store: FolderStore, decoder: DecoderProcess, root: Path | None, problems: Problems
) -> None:
    """Show every captioned video that is still there, with its corrections.

    Their names count from `root`, or without it from the root that the page had before.
    """
    with locked(store.records / "page.lock"):  # So the last page to be written has all jobs' work.
        shown, away = list[Entry](), list[Entry]()
        for entry in store.captioned():
            (shown if store.absolute(entry.path).exists() else away).append(entry)
        if away:
            log.warning(
                "Videos that are gone, and so not on the page: %d, such as %s. If they were moved, "
                "run `vidgraph review %s --videos FOLDER`.",
                *(len(away), store.absolute(away[0].path), store.path),
            )
        if root:
            store.save_root(root)
        if shown or has_page(store):
            corrections = Corrections(store)
            rows = [row for row in corrections.rows if row.others or not row.is_untouched]
            reasons = dict(corrections.unused())
            about: dict[str, Any] = {"inFolder": True, "tableTime": corrections.modified_ms}
            about |= {"rows": [_row(row, reasons.get(row)) for row in rows]}
            reviewed = _reviewed(store, decoder, shown, corrections, rows, problems)
            _replace_page(store, page_parts(reviewed, store.path, about))


def _row(row: Correction, reason: str | None) -> dict[str, Any]:
    names = ("video", "start", "end", "caption", "checked", "draft")
    rest = {"hash": row.content, "others": dict(row.others), "reason": reason}
    return {name: getattr(row, name) for name in names} | rest


def _replace_page(store: FolderStore, parts: Iterable[str]) -> None:
    """Stream the page to disk, since it takes 6 kB or more for every caption."""
    draft = store.records / "page.draft"
    try:
        with disk_full_explained(store.path / PAGE_FILE), draft.open("wb") as stream:
            stream.writelines(part.encode() for part in parts)
        if not store.files.is_current(PAGE_FILE, key := file_digest(draft)):
            with store.files.replacing(PAGE_FILE, key, captions_hash=key) as drafts:
                draft.replace(drafts / PAGE_FILE)
    finally:
        draft.unlink(missing_ok=True)


def _reviewed(
    store: FolderStore,
    decoder: DecoderProcess,
    entries: Sequence[Entry],
    corrections: Corrections,
    rows: Sequence[Correction],
    problems: Problems,
) -> Iterator[Reviewed]:
    names, numbers = store.names(entries), {row: number for number, row in enumerate(rows)}
    for entry in entries:
        with problems.log_and_skip(video := store.absolute(entry.path)):
            segments = store.latest(entry)
            stills = cached_stills(store, decoder, entry, segments)
            extras = [
                {"row": row and numbers.get(row)} for row in corrections.matched(entry, segments)
            ]
            yield Reviewed(video, names[entry.path], entry.content, segments, stills, extras)
