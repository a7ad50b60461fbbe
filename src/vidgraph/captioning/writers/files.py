"""Writes files into a user's folder, and loses none that a person made or edited."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from vidgraph.errors import VidgraphError, disk_full_explained
from vidgraph.io.files import Format, digest, file_digest, remove
from vidgraph.io.records import read_record, write_record

WRITTEN_FORMAT = Format("written-files", 1)
RECORDS = ".vidgraph"
EXPORT_FILE = "export.json"  # Among the records of an export, and of no other folder.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Written:
    """The record of files that are written together."""

    hashes: dict[str, list[str]] = field(default_factory=dict)  # File -> what we wrote into it.
    key: str = ""  # Of all that their bytes depend on. Empty while they are being replaced.
    captions_hash: str = ""  # An edit stays until this changes.


def check_writable(folder: Path | None) -> None:
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VidgraphError(
            f"{folder}: it can't be written to as a folder ({error.strerror}). Choose another."
        ) from error


class OutputFiles:
    """A group of files is named by one of them. The caller keeps two writers from one group."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def record_file(self, group: str) -> Path:
        return self.folder / RECORDS / "written" / f"{digest(group)}.json"

    def record(self, group: str) -> Written:
        return read_record(self.record_file(group), WRITTEN_FORMAT, Written) or Written()

    def save(self, group: str, record: Written) -> None:
        write_record(self.record_file(group), WRITTEN_FORMAT, record)

    def is_current(self, group: str, key: str) -> bool:
        record = self.record(group)
        return record.key == key and all((self.folder / name).exists() for name in record.hashes)

    def write(self, name: str, text: str, captions_hash: str) -> None:
        """Write one text file."""
        if not self.is_current(name, key := digest(text)):
            with self.replacing(name, key, captions_hash) as drafts:
                (drafts / name).parent.mkdir(parents=True, exist_ok=True)
                (drafts / name).write_bytes(text.encode())

    def remove(self, group: str) -> None:
        """Remove the group's files, but for those that were edited."""
        if (self.folder / group).exists():
            with self.replacing(group, "", self.record(group).captions_hash):
                pass

    @contextmanager
    def replacing(self, group: str, key: str, captions_hash: str) -> Iterator[Path]:
        """Yield an empty folder. On success, the files in it replace those of the group."""
        drafts = self.record_file(group).with_suffix(".drafts")
        try:
            with disk_full_explained(self.folder / group):
                remove(drafts)  # What a kill left.
                drafts.mkdir(parents=True)
                yield drafts
                self._publish(group, drafts, key, captions_hash)
        finally:
            remove(drafts)

    def _publish(self, group: str, drafts: Path, key: str, captions_hash: str) -> None:
        files = sorted(path for path in drafts.rglob("*") if path.is_file())
        new, old = {str(f.relative_to(drafts)): [file_digest(f)] for f in files}, self.record(group)
        # Killed at any later point, a rerun still knows which files are ours.
        both = {name: old.hashes.get(name, []) + new.get(name, []) for name in new | old.hashes}
        self.save(group, Written(both, "", old.captions_hash))
        for name, ours in both.items():
            target = self.folder / name
            if target.exists() and not (target.is_file() and file_digest(target) in ours):
                if name not in new:
                    continue
                last = old.hashes.get(name, [])[-1:]
                if last and (captions_hash == old.captions_hash or new[name] == last):
                    log.info("%s was edited, and there is nothing new for it, so it stays.", target)
                    continue
                keep_aside(target)
            if name in new:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(drafts / name, target)
            else:
                target.unlink(missing_ok=True)
        self.save(group, Written(new or old.hashes, key, captions_hash))


def keep_aside(file: Path) -> None:
    """Rename a file that is in the way to NAME.kept-N.EXT, and say so."""
    names = (file.with_name(f"{file.stem}.kept-{number}{file.suffix}") for number in count(1))
    kept = file.rename(next(name for name in names if not name.exists()))
    log.warning("%s is not as we wrote it, so it is kept as %s.", file, kept)
