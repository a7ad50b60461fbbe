"""The caption folder, as its readers see it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vidgraph.captioning.folder.corrections import Corrections, warn_of
from vidgraph.captioning.folder.moves import follow_folder
from vidgraph.captioning.folder.store import Entry, FolderStore
from vidgraph.captioning.writers.files import RECORDS
from vidgraph.captioning.writers.reviewed import ReviewedSegment
from vidgraph.errors import VidgraphError
from vidgraph.migrate.captions import LEDGERS, migrate_folder
from vidgraph.video.scan.record import Scan


@dataclass(frozen=True)
class FolderVideo:
    """A video of a caption folder, with its latest captions as a person has corrected them."""

    path: Path
    name: str  # Its path from the videos' common folder.
    content: str  # The hash of its bytes.
    status: Literal["present", "missing", "replaced"]
    all_segments: list[ReviewedSegment]  # A replaced video has none.
    _store: FolderStore = field(repr=False, compare=False)

    @property
    def segments(self) -> list[ReviewedSegment]:
        """The segments that are not left out."""
        return [segment for segment in self.all_segments if not segment.left_out]

    @property
    def problem(self) -> str | None:
        """Why the file at `path` is not the video that was captioned, and the cure."""
        if self.status == "missing":
            cure = f"vidgraph review {self._store.path} --videos FOLDER"
            return f"{self.path} is gone. Put it back, or say where it is now with `{cure}`."
        if self.status == "replaced":
            return f"{self.path} has changed since it was captioned. Caption it again."
        return None

    def scan(self) -> Scan | None:
        """Return its cuts and measurements, unless an earlier release captioned it."""
        return self._store.scan(self.content)


def is_caption_folder(path: Path | str) -> bool:
    """Return whether `vidgraph caption --out` has written into this folder."""
    records = Path(path).expanduser() / RECORDS
    return (records / "videos").is_dir() or any(records.glob(LEDGERS))


class CaptionFolder:
    """The captions of any number of videos. Other processes may fill it meanwhile.

    Iterating gives each video's latest captions, by path. A video that has changed since has none.
    They follow the folder's `captions.csv`.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.store = FolderStore(self.path)
        if not is_caption_folder(self.path):
            raise VidgraphError(
                f"{self.path} is not a caption folder. Check the path, or make one with "
                f"`vidgraph caption VIDEOS --out {self.path}`."
            )
        migrate_folder(self.store)
        follow_folder(self.store)

    def __iter__(self) -> Iterator[FolderVideo]:
        return self._videos(self.store.captioned())

    def __getitem__(self, video: Path | str) -> FolderVideo:
        """Return one video's latest captions. Raises KeyError if the folder has none."""
        entry = self.store.entry(self.store.relative(Path(video)))
        if not (entry and entry.result_key) or self.store.has_changed(entry):
            raise KeyError(video)
        return next(self._videos([entry]))

    def videos(self) -> list[FolderVideo]:
        """Return every video that was captioned, by path, the missing and replaced ones too."""
        current = self.store.captioned()
        paths, entries = {entry.path for entry in current}, self.store.entries()
        names = self.store.names(entries)
        replaced = [
            FolderVideo(path, names[entry.path], entry.content, "replaced", [], self.store)
            for entry in entries
            if entry.path not in paths
            and (entry.replaced or entry.result_key)
            and (path := self.store.absolute(entry.path)).exists()
        ]
        return sorted([*self._videos(current), *replaced], key=lambda video: video.path)

    def _videos(self, entries: list[Entry]) -> Iterator[FolderVideo]:
        corrections, names = Corrections(self.store), self.store.names(self.store.entries())
        warn_of(corrections.unused())
        for entry in entries:
            path = self.store.absolute(entry.path)
            segments = corrections.applied(entry, self.store.latest(entry))
            status: Literal["present", "missing"] = "present" if path.exists() else "missing"
            name = names.get(entry.path, path.name)
            yield FolderVideo(path, name, entry.content, status, segments, self.store)
