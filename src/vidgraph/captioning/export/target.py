"""The folder that an export writes, and its record of the clips there."""

import json
import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from vidgraph.captioning.export.selection import Clip
from vidgraph.captioning.folder.folder import FolderVideo
from vidgraph.captioning.writers.files import EXPORT_FILE, RECORDS, OutputFiles
from vidgraph.io.files import Format, digest, write_text
from vidgraph.io.records import read_record, write_record
from vidgraph.io.text import read_text

log = logging.getLogger(__name__)
EXPORT_FORMAT = Format("export", 1)
METADATA_FILE, CARD_FILE = "metadata.jsonl", "README.md"
# Without a dataset card, `load_dataset(folder)` and the Hub take the .txt files for the data.
_CARD = f"""\
---
configs:
- config_name: default
  data_files: ["*.mp4", {METADATA_FILE}]
---
Video clips with captions, from `vidgraph export`.
"""


@dataclass(frozen=True)
class Exported:
    """A clip that the folder has, or is about to get."""

    content: str  # The hash of its source video.
    source: str  # That video's path from the folder.
    start: float
    end: float
    caption: str
    wanted: bool = True  # If not, it is in no row, and waits to be removed.


@dataclass(frozen=True)
class _Record:
    clips: dict[str, Exported]  # By name.


class ExportFolder:
    """It may hold the clips of several caption folders. The caller keeps a second export out."""

    def __init__(self, path: Path) -> None:
        self.path, self.records, self._files = path, path / RECORDS, OutputFiles(path)
        record = read_record(self.records / EXPORT_FILE, EXPORT_FORMAT, _Record)
        self._clips = record.clips if record else {}

    def expect(self, plan: Mapping[Path, tuple[FolderVideo, list[Clip]]]) -> None:
        """Record that these videos are to have just these clips, before any file is written."""
        contents = {video.content for video, _ in plan.values()}
        sources = {self._source(video) for video, _ in plan.values()}
        for name, old in self._clips.items():
            if old.content in contents or old.source in sources:
                self._clips[name] = replace(old, wanted=False)
        for video, clips in plan.values():
            origin = video.content, self._source(video)
            for clip in clips:
                self._clips[clip.name] = Exported(
                    *origin, clip.span.start, clip.span.end, clip.caption
                )
        self._save()

    def has_clip(self, name: str, key: str) -> bool:
        return self._files.is_current(f"{name}.mp4", key)

    def add_clip(self, name: str, key: str, draft: Path) -> None:
        with self._files.replacing(f"{name}.mp4", key, captions_hash=key) as drafts:
            draft.replace(drafts / f"{name}.mp4")

    def write_caption(self, clip: Clip) -> None:
        """Write the caption of a clip that has its file."""
        if (self.path / f"{clip.name}.mp4").exists():
            self._files.write(f"{clip.name}.txt", clip.caption, digest(clip.caption))

    def write_metadata(self) -> list[Path]:
        """List the wanted clips that have their files, and return those."""
        rows = [
            {"file_name": f"{name}.mp4", "caption": self._caption(name)}
            | {"source_video": clip.source, "source_start": clip.start, "source_end": clip.end}
            for name, clip in sorted(self._clips.items(), key=lambda c: (c[1].source, c[1].start))
            if clip.wanted and (self.path / f"{name}.mp4").exists()
        ]
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        self._files.write(METADATA_FILE, text, digest(text))
        if not os.path.lexists(self.path / CARD_FILE):
            write_text(self.path / CARD_FILE, _CARD)
        return [self.path / str(row["file_name"]) for row in rows]

    def _caption(self, name: str) -> str:
        """Return the text of the clip's .txt, so that a person's edit reaches every trainer."""
        file = self.path / f"{name}.txt"
        return read_text(file).strip() if file.exists() else self._clips[name].caption

    def unwanted_contents(self) -> set[str]:
        """Return the content hashes of the videos that have a clip file to be removed."""
        unwanted = (name for name, clip in self._clips.items() if not clip.wanted)
        return {self._clips[n].content for n in unwanted if (self.path / f"{n}.mp4").exists()}

    def remove_unwanted(self, videos: Collection[FolderVideo]) -> int:
        """Remove these videos' unwanted clips, but no edited file. Return how many went."""
        contents, sources = {video.content for video in videos}, {*map(self._source, videos)}
        removed = 0
        for name, clip in list(self._clips.items()):
            if not clip.wanted and (clip.content in contents or clip.source in sources):
                removed += self._remove(f"{name}.mp4")
                self._remove(f"{name}.txt")
                del self._clips[name]
        self._save()
        return removed

    def _remove(self, name: str) -> bool:
        """Return whether there was a file, and it is gone."""
        existed = (file := self.path / name).exists()
        self._files.remove(name)
        if file.exists():
            log.warning("%s is no longer exported, but it was edited, so it stays.", file)
        return existed and not file.exists()

    def _source(self, video: FolderVideo) -> str:
        path = Path(os.path.relpath(video.path, self.path.resolve())).as_posix()
        return path.encode(errors="backslashreplace").decode()

    def _save(self) -> None:
        write_record(self.records / EXPORT_FILE, EXPORT_FORMAT, _Record(self._clips))
