"""Keeps a caption folder's files current: each video's own, and the review page."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidgraph.cache.keys import step_key
from vidgraph.captioning.folder.corrections import Corrections
from vidgraph.captioning.folder.results import ResultLog
from vidgraph.captioning.folder.store import (
    CORRECTIONS_FILE,
    PAGE_FORMAT,
    Entry,
    FolderStore,
    Output,
)
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.writers import review
from vidgraph.captioning.writers.formats import PAGE
from vidgraph.captioning.writers.review import PAGE_FILE, Reviewed, Stills
from vidgraph.errors import disk_full_explained
from vidgraph.io.files import Format, digest, file_digest
from vidgraph.io.locks import locked
from vidgraph.io.records import read_record, write_record
from vidgraph.predictions import Prediction, labelled
from vidgraph.video.worker import DecoderProcess

STILLS_FORMAT = Format("caption-stills", 1)
log = logging.getLogger(__name__)


def publish(
    store: FolderStore,
    entry: Entry,
    results: ResultLog,
    corrections: Corrections,
    name: str,
    new: Output,
) -> None:
    """Make a result the video's latest, give it a file named `name`, and update its other files.

    A file keeps showing the result that it was written for, until the video changes.
    An empty `result_key` says that this content got no captions, which removes the files.
    """
    with store.lock():
        now = store.entry(entry.path)
        if now is None or now.content != entry.content:
            return  # It has changed again, and another job has seen that.
        results.refresh()
        now.outputs = {
            file: one if one.content == now.content else replace(new, view=one.view)
            for file, one in _wanted(store, now).items()
        }
        now.name = name
        if new.result_key:
            is_page = new.view.format == PAGE
            now.outputs |= {} if is_page else {new.view.file_name(name): new}
            if is_page or not _has_more(results.get(now.result_key, []), results[new.result_key]):
                now.result_key, now.replaced = new.result_key, ""
        _write_files(store, now, results, corrections)


def follow_corrections(store: FolderStore, corrections: Corrections) -> None:
    """Rewrite the files of each video whose corrections have changed."""
    for entry in store.captioned() if corrections.were_ever_made else ():
        if entry.corrections_key != corrections.key(entry):
            with store.lock():
                if (now := store.entry(entry.path)) and now.content == entry.content:
                    now.outputs = _wanted(store, now)
                    _write_files(store, now, store.results(now.content), corrections)


def _wanted(store: FolderStore, entry: Entry) -> dict[str, Output]:
    """Return the entry's outputs, less those whose file a person has deleted."""
    return {
        file: one
        for file, one in entry.outputs.items()
        if file.casefold() != CORRECTIONS_FILE  # Version 0.2 could write it.
        and (one.content != entry.content or one.left_out or (store.path / file).exists())
    }


def _write_files(
    store: FolderStore, entry: Entry, results: ResultLog, corrections: Corrections
) -> None:
    shown = {
        file: corrections.kept(entry, segments)
        for file, one in entry.outputs.items()
        if (segments := results.get(one.result_key))
    }
    # Marked before it is removed and until it is back, a file is never taken for one deleted.
    entry.outputs |= {f: replace(entry.outputs[f], left_out=True) for f in shown if not shown[f]}
    store.save(entry)
    for file, one in entry.outputs.items():
        if kept := shown.get(file):
            text = one.view.render(labelled(kept, entry.label))
            store.files.write(file, text, captions_hash=digest(one.view.render(kept)))
            entry.outputs[file] = replace(one, left_out=False)
        elif file in shown or not one.result_key:
            store.files.remove(file)
    store.save(replace(entry, corrections_key=corrections.key(entry)))


def _has_more(old: Sequence[Prediction], new: Sequence[Prediction]) -> bool:
    """Return whether `old` is `new` with boxes or a match, which a job need not take away."""

    def extras(segment: Prediction) -> set[str]:
        return {name for name in ("unsupported", "match") if getattr(segment, name) is not None}

    same = [(s.start, s.end, s.caption) for s in old] == [(s.start, s.end, s.caption) for s in new]
    return same and extras(old[0]) > extras(new[0])


def has_page(store: FolderStore) -> bool:
    return store.files.record_file(PAGE_FILE).exists() and (store.path / PAGE_FILE).exists()


def cached_stills(
    store: FolderStore, decoder: DecoderProcess, entry: Entry, segments: Sequence[Prediction]
) -> Stills:
    """Return the thumbnails of a video's segments, decoding them only once."""
    key = step_key(entry.content, [*map(review.still_times, segments)])
    file = store.records / "stills" / f"{key}.json"
    if (stills := read_record(file, STILLS_FORMAT, Stills)) is None:
        stills = decoder.call(review.stills_of, store.absolute(entry.path), segments)
        with store.lock():
            write_record(file, STILLS_FORMAT, stills)
    return stills


def write_page(
    store: FolderStore, decoder: DecoderProcess, root: Path | None, problems: Problems
) -> None:
    """Show every captioned video that is still there.

    Their names count from `root`, or without it from the root that the page had before.
    """
    settings = store.records / "page.json"
    with locked(store.records / "page.lock"):  # So the last page to be written has all jobs' work.
        shown, away = list[Entry](), list[Entry]()
        for entry in store.captioned():
            (shown if store.absolute(entry.path).exists() else away).append(entry)
        if away:
            first = store.absolute(away[0].path)
            log.info(
                "Videos that are gone, and so not on the page: %d, such as %s.", len(away), first
            )
        if root:
            PAGE_FORMAT.write(settings, {"root": store.relative(root)})
        if shown or has_page(store):
            folders = {store.absolute(entry.path).parent for entry in shown}
            if settings.exists():
                folders.add(store.absolute(PAGE_FORMAT.read(settings)["root"]))
            top = Path(os.path.commonpath([*folders] or [store.path]))
            reviewed = _reviewed(store, decoder, shown, problems)
            _replace_page(store, review.page_parts(reviewed, store.path, top))


def _replace_page(store: FolderStore, parts: Iterable[str]) -> None:
    """Stream the page to disk, since it takes 6 kB for every caption."""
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
    store: FolderStore, decoder: DecoderProcess, entries: Iterable[Entry], problems: Problems
) -> Iterator[Reviewed]:
    for entry in entries:
        with problems.log_and_skip(video := store.absolute(entry.path)):
            segments = store.latest(entry)
            yield Reviewed(video, segments, cached_stills(store, decoder, entry, segments))
