"""What several stages need from the results folder."""

from collections.abc import Iterable
from pathlib import Path

from vidgraph.io.files import Format, remove, write_text
from vidgraph.io.store import Store, StoreFile
from vidgraph.layout import Layout

FAILURES_FORMAT = Format("failures", 1)


def open_store(layout: Layout, stage: str, shards: Iterable[str]) -> Store:
    return Store(layout.store(stage, shard) for shard in shards)


def resume_folder(store: Path) -> Path:
    return store.parent / ".resume" / store.stem


def resumable(store: Path, lineage: str) -> Path:
    """Drops a store's saved progress if other code, here or in an earlier stage, made it."""
    mark = resume_folder(store).with_suffix(".lineage")
    if not mark.exists() or mark.read_text() != lineage:
        remove(resume_folder(store))
        write_text(mark, lineage)
    return store


def record_failures(stores: Iterable[Path], path: Path) -> None:
    """Apart from the stores, since frames may be dropped before anyone asks."""
    failures = {clip: why for store in stores for clip, why in StoreFile(store).failures.items()}
    FAILURES_FORMAT.write(path, {"clips": failures})
