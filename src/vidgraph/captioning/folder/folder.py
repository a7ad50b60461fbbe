"""The caption folder, as its readers see it."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vidgraph.captioning.folder.corrections import Corrections, warn_of
from vidgraph.captioning.folder.moves import follow_folder, follow_videos
from vidgraph.captioning.folder.page import has_page, write_page
from vidgraph.captioning.folder.store import CORRECTIONS_FILE, Entry, FolderStore
from vidgraph.captioning.folder.views import add_format, follow_corrections
from vidgraph.captioning.inputs import common_folder, find_videos
from vidgraph.captioning.problems import Problems
from vidgraph.captioning.writers.files import RECORDS, check_writable
from vidgraph.captioning.writers.review import PAGE_FILE
from vidgraph.captioning.writers.reviewed import ReviewedSegment
from vidgraph.errors import VidgraphError
from vidgraph.migrate.captions import LEDGERS, migrate_folder
from vidgraph.video.scan.record import Scan
from vidgraph.video.worker import DEFAULT_TIMEOUT, DecoderProcess

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FolderVideo:
    """A video of a caption folder, with its latest captions as a person has corrected them."""

    path: Path
    name: str  # Its path from the videos' common folder.
    content: str  # The hash of its bytes. Empty if it was replaced.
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
        return (video for video in self._videos(warn=True) if video.status != "replaced")

    def __getitem__(self, video: Path | str) -> FolderVideo:
        """Return one video's latest captions. Raises KeyError if the folder has none."""
        entry = self.store.entry(self.store.relative(Path(video)))
        if not (entry and entry.result_key) or self.store.has_changed(entry):
            raise KeyError(video)
        name = self.store.names([entry])[entry.path]
        return self._video(entry, name, Corrections(self.store))

    def videos(self, *, warn: bool = True) -> list[FolderVideo]:
        """Return every video that was captioned, by path, the missing and replaced ones too.

        With `warn`, it logs the corrections that fit no segment.
        """
        return list(self._videos(warn))

    def find_videos(self, folder: Path | str) -> int:
        """Look in `folder` for the videos that are missing, by content. Return how many it has."""
        check_writable(self.path)
        stems, refused = find_videos([folder := Path(folder).expanduser()])
        if refused:
            raise VidgraphError("\n".join(refused.values()))
        return follow_videos(self.store, common_folder([folder]), stems)

    def update(
        self, format: str | None = None, *, timeout: float = DEFAULT_TIMEOUT
    ) -> dict[Path, list[str]]:
        """Apply `captions.csv` to the files and the review page. Return the problems by video.

        With `format`, each video also gets a file in that format.
        """
        check_writable(self.path)
        corrections, problems = Corrections(self.store), Problems()
        follow_corrections(self.store, corrections)
        if format:
            add_format(self.store, corrections, format)
        with DecoderProcess(timeout) as decoder:
            write_page(self.store, decoder, None, problems)
        counts = Counter[str]()
        for video in self._videos(warn=True):
            if video.status == "replaced":
                log.warning("%s", video.problem)
            for one in video.all_segments:
                counts.update(all=1, checked=one.checked, new=one.corrected, out=one.left_out)
        if (table := self.path / CORRECTIONS_FILE).exists():
            log.info(
                "The files follow %s: %d of %d captions are checked, %d corrected and %d left out.",
                *(table, counts["checked"], counts["all"], counts["new"], counts["out"]),
            )
        else:
            log.info("There is no %s yet. If the page downloaded it, move it there.", table)
        if has_page(self.store):
            log.info("Open %s to review the captions.", self.path / PAGE_FILE)
        return dict(problems)

    def _videos(self, warn: bool) -> Iterator[FolderVideo]:
        corrections, entries = Corrections(self.store), self.store.entries()
        if warn:
            warn_of(corrections.unused())
        current = {entry.path for entry in self.store.captioned(entries)}
        names = self.store.names(entry for entry in entries if entry.result_key or entry.replaced)
        for entry in sorted(entries, key=lambda entry: self.store.absolute(entry.path).parts):
            if entry.path in current:
                yield self._video(entry, names[entry.path], corrections)
            elif entry.path in names and (path := self.store.absolute(entry.path)).exists():
                yield FolderVideo(path, names[entry.path], "", "replaced", [], self.store)

    def _video(self, entry: Entry, name: str, corrections: Corrections) -> FolderVideo:
        path = self.store.absolute(entry.path)
        segments = corrections.applied(entry, self.store.latest(entry))
        status: Literal["present", "missing"] = "present" if path.exists() else "missing"
        return FolderVideo(path, name, entry.content, status, segments, self.store)
