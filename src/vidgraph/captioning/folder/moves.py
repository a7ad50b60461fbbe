"""Finds a caption folder's videos again, after the folder or the videos were moved."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from vidgraph.cache.fingerprint import content_hash, file_status
from vidgraph.captioning.folder.store import Entry, FolderStore
from vidgraph.io.files import Format
from vidgraph.io.records import read_record, write_record

HOME_FORMAT = Format("caption-home", 1)


@dataclass(frozen=True)
class _Home:
    path: str  # Where the folder was when it was last opened.


def follow_folder(store: FolderStore) -> None:
    """If the folder was moved without its videos, point its entries to where they stayed."""
    file, here = store.records / "home.json", _Home(str(store.absolute(".")))
    if read_record(file, HOME_FORMAT, _Home) == here or not store.is_writable():
        return
    with store.lock():
        if (home := read_record(file, HOME_FORMAT, _Home)) and home != here:
            before, entries = FolderStore(Path(home.path)), store.entries()
            came_along = {Path(e.path).parent for e in entries if store.absolute(e.path).exists()}
            stayed = [
                (entry, video)
                for entry in entries
                if Path(entry.path).parent not in came_along
                and (video := before.absolute(entry.path)).exists()
            ]
            if entries and not (stayed or came_along):
                return  # Their disk may be back next time.
            if (root := store.root()) and any(
                v.is_relative_to(before.absolute(root)) for _, v in stayed
            ):
                store.save_root(before.absolute(root))
            store.move({e.path: replace(e, path=store.relative(video)) for e, video in stayed})
        write_record(file, HOME_FORMAT, here)


def follow_videos(store: FolderStore, root: Path, videos: Iterable[Path]) -> int:
    """Look for the missing videos among `videos`, by content. Return how many were found."""
    missing: dict[str, list[Entry]] = defaultdict(list)
    for entry in store.entries():
        if entry.result_key and not store.absolute(entry.path).exists():
            missing[entry.content].append(entry)
    sizes = {entry.status[0] for own in missing.values() for entry in own if entry.status}
    moved = {}
    for video in videos:
        path, status = store.relative(video), file_status(video)
        known = (there := store.entry(path)) and there.result_key
        may_be_one = not known and (video.is_dir() or status[0] in sizes)
        if may_be_one and (alike := missing.get(content_hash(video))):
            alike.remove(old := max(alike, key=lambda one: _shared_ending(one.path, path)))
            moved[old.path] = replace(old, path=path, label=str(video), status=status)
    if moved:
        with store.lock():
            store.move(moved)
            store.save_root(root)
    return len(moved)


def _shared_ending(one: str, other: str) -> int:
    return len(os.path.commonprefix([one[::-1], other[::-1]]))
