"""The records of a caption folder, in its `.vidgraph/`.

`videos/` has an entry for each path, and `names/` says which path has each output name.
`results/` has a log for each content hash, so a copy or a moved video costs no work, and
`scans/` has its scan. `ties.json` says which content each row of `captions.csv` was written for.
"""

import logging
import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

from vidgraph.cache.fingerprint import content_hash, file_status
from vidgraph.captioning.folder.results import ResultLog, read_result
from vidgraph.captioning.names import candidate_names
from vidgraph.captioning.writers.files import RECORDS, OutputFiles
from vidgraph.captioning.writers.formats import View
from vidgraph.errors import VidgraphError
from vidgraph.io.files import Format, digest
from vidgraph.io.locks import locked
from vidgraph.io.records import read_record, write_record
from vidgraph.predictions import Prediction
from vidgraph.video.scan.record import SCAN_VERSION, Scan

log = logging.getLogger(__name__)
ENTRY_FORMAT, NAME_FORMAT = Format("caption-entry", 1), Format("caption-name", 1)
PAGE_FORMAT = Format("caption-page", 1)
CORRECTIONS_FILE = "captions.csv"  # It is a person's to write, so no video's file has this name.


@dataclass(frozen=True)
class Output:
    """A file, as a view of one result."""

    view: View
    content: str  # Empty if the result is partial, so that the next one replaces it.
    result_key: str
    left_out: bool = False  # All of its segments are, so the file is absent until one comes back.


@dataclass
class Entry:
    """What the folder knows of the video at one path."""

    path: str  # Relative to the folder, so that the two can move together.
    label: str  # The path as it was first given, which is what its files show.
    content: str = ""  # The hash of its bytes.
    status: list[int | str] = field(default_factory=list)  # Of the file, when it was hashed.
    result_key: str = ""  # Of its latest captions. Empty if this content has none.
    outputs: dict[str, Output] = field(default_factory=dict)  # By file name.
    name: str = ""  # Of its files, without their ending.
    replaced: str = ""  # The content that it had when it last had captions, if that is another.
    by_shots: bool = False  # Whether its latest captions are those of --scenes.
    corrections_key: str = ""  # Of the corrections that its files show.


@dataclass(frozen=True)
class Owner:
    """The video that has an output name."""

    path: str
    content: str


class FolderStore:
    """Every record is replaced whole, so reading takes no lock. Writing takes `lock`."""

    def __init__(self, path: Path) -> None:
        self.path, self.records, self.files = path, path / RECORDS, OutputFiles(path)
        self._resolved = path.resolve()
        self.absolute = lru_cache(100_000)(self._absolute)
        self._relative_folder = lru_cache(64)(self._relative)  # Resolving links is slow.

    def lock(self) -> AbstractContextManager[None]:
        return locked(self.records / "lock")

    def is_writable(self) -> bool:
        return os.access(self.records if self.records.exists() else self.path, os.W_OK)

    def relative(self, video: Path) -> str:
        """Return the video's path from the folder, however the way to the project is spelled.

        Links on that way are resolved. Those inside the project keep their names.
        """
        path = Path(os.path.abspath(video))  # noqa: PTH100 (it leaves links alone)
        if path.is_dir():
            return self._relative(path, Path.cwd())
        return str(Path(self._relative_folder(path.parent, Path.cwd()), path.name))

    def _relative(self, path: Path, cwd: Path) -> str:
        project = {self._resolved, *self._resolved.parents, cwd, *cwd.parents}
        way = next(parent for parent in (path, *path.parents) if parent.resolve() in project)
        return os.path.relpath(way.resolve() / path.relative_to(way), self._resolved)

    def _absolute(self, path: str) -> Path:
        return Path(os.path.normpath(self._resolved / path))

    def entry(self, path: str) -> Entry | None:
        return read_record(self._entry_file(path), ENTRY_FORMAT, Entry)

    def save(self, entry: Entry) -> None:
        if entry != self.entry(entry.path):
            write_record(self._entry_file(entry.path), ENTRY_FORMAT, entry)

    def current_entry(self, video: Path) -> Entry:
        """Return the entry for the video as it is now. Only a touched file is read."""
        path, status = self.relative(video), file_status(video)
        if (entry := self.entry(path)) and entry.status == status:
            return entry
        content = content_hash(video)
        with self.lock():
            entry = self.entry(path) or Entry(path, str(video))
            if entry.result_key and entry.content != content:
                entry = replace(entry, result_key="", replaced=entry.content)
            self.save(entry := replace(entry, content=content, status=status))
        return entry

    def has_changed(self, entry: Entry) -> bool:
        """Return whether the entry's video has other content now. One that is away has not."""
        video = self.absolute(entry.path)
        try:
            touched = file_status(video) != entry.status
            return touched and self.current_entry(video).content != entry.content
        except (OSError, VidgraphError):  # A read-only folder can't keep a new hash.
            return os.access(video, os.R_OK) and content_hash(video) != entry.content

    def entries(self) -> list[Entry]:
        files = (self.records / "videos").glob("[!.]*.json")
        return [*filter(None, (read_record(file, ENTRY_FORMAT, Entry) for file in files))]

    def captioned(self, among: Iterable[Entry] | None = None) -> list[Entry]:
        """Return the entries with current captions. A moved video counts only at its new path."""
        among = self.entries() if among is None else among
        entries = [e for e in among if e.result_key and not self.has_changed(e)]
        present = {e.path: e.content for e in entries if self.absolute(e.path).exists()}
        contents = set(present.values())
        entries = [e for e in entries if e.path in present or e.content not in contents]
        return sorted(entries, key=lambda entry: self.absolute(entry.path).parts)

    def root(self) -> str | None:
        """Return the path of the videos' folder, as the last job that asked for the page had it."""
        file = self.records / "page.json"
        return PAGE_FORMAT.read(file)["root"] if file.exists() else None

    def save_root(self, root: Path) -> None:
        PAGE_FORMAT.write(self.records / "page.json", {"root": self.relative(root)})

    def names(self, entries: Iterable[Entry]) -> dict[str, str]:
        """Name each entry, by its path, from the common folder of the videos that are there."""
        videos = {entry.path: self.absolute(entry.path) for entry in entries}
        folders = {video.parent for video in videos.values() if video.exists()}
        if (root := self.root()) and self.absolute(root).exists():
            folders.add(self.absolute(root))
        top = os.path.commonpath([*(folders or {v.parent for v in videos.values()} or [self.path])])
        return {path: os.path.relpath(v, top).replace(os.sep, "/") for path, v in videos.items()}

    def move(self, moved: Mapping[str, Entry]) -> None:
        """Replace the entries at these paths. Their output names go with them."""
        for path, entry in moved.items():
            self.save(entry)
            if path != entry.path:
                self._entry_file(path).unlink(missing_ok=True)
        for file in (self.records / "names").glob("[!.]*.json") if moved else ():
            if (owner := self.owner(file.stem)) and owner.path in moved:
                self.save_owner(file.stem, replace(owner, path=moved[owner.path].path))

    def results_file(self, content: str) -> Path:
        return self.records / "results" / f"{content}.jsonl"

    def results(self, content: str) -> ResultLog:
        return ResultLog(self.results_file(content))

    def scan(self, content: str) -> Scan | None:
        """Return the stored scan of this content, if there is a sound one."""
        if not (file := self._scan_file(content)).exists():
            return None
        try:
            return Scan.load(file)
        except (BadZipFile, EOFError, KeyError, ValueError, zlib.error):
            log.warning("%s is damaged, so its video is scanned again.", file)
            return None

    def save_scan(self, entry: Entry, scan: Scan) -> None:
        """Store a scan, unless its video changed while it was read."""
        if not self.has_changed(entry):
            scan.save(self._scan_file(entry.content))

    def _scan_file(self, content: str) -> Path:
        return self.records / "scans" / f"{content}-{SCAN_VERSION}.npz"

    def latest(self, entry: Entry) -> list[Prediction]:
        return read_result(self.results_file(entry.content), entry.result_key)

    def claim_names(self, stem: str, contents: Mapping[str, str]) -> dict[str, str]:
        """Give each video, by path, an output name for good.

        A name stays with its video, which may have changed or moved, but not both.
        """
        candidates = candidate_names(stem)
        names: dict[str, str] = {}
        elsewhere: dict[str, list[tuple[str, str]]] = defaultdict(list)  # By content.
        with self.lock():
            while owner := self.owner(name_hash(name := next(candidates))):
                if owner.path in contents:
                    names[owner.path] = name
                else:
                    elsewhere[owner.content].append((name, owner.path))
            unused = (one for one in chain([name], candidates) if not self.owner(name_hash(one)))
            for path, content in contents.items():
                if path not in names and elsewhere[content]:
                    names[path], earlier = elsewhere[content].pop(0)
                    self._hand_over(names[path], earlier, path)
                elif path not in names:
                    names[path] = next(unused)
                self.save_owner(name_hash(names[path]), Owner(path, content))
        return names

    def owner(self, name_hash: str) -> Owner | None:
        return read_record(self.records / "names" / f"{name_hash}.json", NAME_FORMAT, Owner)

    def save_owner(self, name_hash: str, owner: Owner) -> None:
        if owner != self.owner(name_hash):
            write_record(self.records / "names" / f"{name_hash}.json", NAME_FORMAT, owner)

    def _hand_over(self, name: str, earlier: str, path: str) -> None:
        """Give a name's files to the same content at another path. A copy's original stays."""
        if not ((old := self.entry(earlier)) and (new := self.entry(path))):
            return
        exists = self.absolute(earlier).exists()
        linked = exists and self.absolute(earlier).samefile(self.absolute(path))
        moved = linked or not exists
        for file in [file for file in old.outputs if moved or file.rpartition(".")[0] == name]:
            new.outputs.setdefault(file, old.outputs.pop(file))
        self.save(replace(new, label=old.label) if linked else new)
        if moved:
            self._entry_file(earlier).unlink()
        else:
            self.save(old)

    def _entry_file(self, path: str) -> Path:
        return self.records / "videos" / f"{digest(path)}.json"


def name_hash(name: str) -> str:
    return digest(name.casefold())  # macOS's disks ignore case.
