"""Finds each video's file in a folder and its subfolders, however its name was typed."""

import difflib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.fingerprint import HASH_PREFIX
from vidgraph.corpus.annotations import Annotations
from vidgraph.io.picture_clips import is_hidden_folder, is_picture, numbered_frames
from vidgraph.tables.names import NameMatcher, is_video, normal_name, video_stem, without_extension

_HINTS = 20  # Finding the closest name reads every name, so only the first few get one.


class VideoFolder:
    """Its clips are its videos. If it has none, they are its pictures and folders of frames."""

    def __init__(self, folder: Path, names: Iterable[str] | None = None) -> None:
        self.folder = folder
        self.names = sorted(files_under(folder) if names is None else names)  # Within the folder.
        self.stems = {video_stem(normal_name(name)) for name in self.names if is_video(name)}
        self.holds_videos = bool(self.stems)

    @cached_property
    def frame_folders(self) -> set[str]:
        """Subfolders alone, and none that holds a video."""
        inside: dict[str, list[str]] = defaultdict(list)
        for parent, _, name in (name.rpartition("/") for name in self.names):
            inside[parent].append(name)
        return {
            parent
            for parent, names in inside.items()
            if parent and numbered_frames(names) and not any(map(is_video, names))
        }

    @cached_property
    def videos(self) -> list[str]:
        if self.holds_videos:
            return list(filter(is_video, self.names))
        pictures = filter(is_picture, self.names)
        loose = (name for name in pictures if name.rpartition("/")[0] not in self.frame_folders)
        return sorted([*loose, *self.frame_folders])

    @cached_property
    def _files(self) -> NameMatcher:
        return NameMatcher(self.names, without_extension)

    @cached_property
    def _stills(self) -> NameMatcher:
        """Beside videos, a picture with a video's name is its thumbnail, and no stand-in."""
        pictures = () if self.holds_videos else filter(is_picture, self.names)
        return NameMatcher(sorted([*self.frame_folders, *pictures]))

    def matches(self, video: str) -> list[str]:
        """Returns the files, or else the folders of frames, that fit the name best."""
        return self._files.matches(video) or self._stills.matches(video)

    def hint(self, video: str) -> str:
        files = {video_stem(name): name for name in self.videos}
        near = difflib.get_close_matches(video_stem(video), files, 1, 0.5)
        return f" (closest: {files[near[0]]})" if near else ""


def files_under(folder: Path, hidden: bool = False) -> Iterator[str]:
    """Follows links, each folder once. Only with `hidden` does macOS's `._a.mp4` count."""
    seen = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(root).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if hidden or not is_hidden_folder(name))
        inner = Path(root).relative_to(folder)
        prefix = f"{inner}/" if inner.parts else ""
        yield from (prefix + name for name in files if hidden or not name.startswith("."))


@dataclass(frozen=True)
class Located:
    files: dict[str, str]  # Video -> path.
    missing: dict[str, str]  # Video -> a message that says where it was sought.
    problems: list[str]  # Names that fit several files, and files that have several names.
    unused: list[str]  # Paths.
    notes: list[str]


def locate(annotations: Annotations, folder: VideoFolder) -> Located:
    files, problems = {}, []
    missing: dict[str, str] = {}
    users: dict[str, str] = {}
    contested, doubled = set(), []
    for video in dict.fromkeys(clip.video for clip in annotations.corpus.clips):
        place = annotations.places.get(video)
        at = f"{place}: " if place else ""
        bare = video.removeprefix(annotations.optional_prefix)
        names = folder.matches(video) or folder.matches(bare)
        if annotations.fixed_names and len(names) > 1:
            contested.update(names)
            names = [min(names, key=lambda name: (not name.lower().endswith(".mp4"), name))]
            doubled.append(names[0])
        if not names:
            hint = folder.hint(video) if place and len(missing) < _HINTS else ""
            missing[video] = f'{at}no video "{video}" in {folder.folder}/{hint}.'
        elif len(names) > 1:
            contested.update(names)
            problems.append(
                f'{at}"{video}" fits both {names[0]} and {names[1]} in {folder.folder}/. '
                "Write its folder and extension too, or remove one of the files."
            )
        elif users.setdefault(names[0], video) != video:
            problems.append(
                f'{at}"{video}" and "{users[names[0]]}" are both {folder.folder / names[0]}. '
                "Write one name for it on all of its rows."
            )
        else:
            files[video] = str(folder.folder / names[0])
    used = {*users, *contested, *(name.rpartition("/")[0] for name in users)}
    unused = [name for name in folder.videos if name not in used]
    notes = [
        f"Videos that are in {folder.folder}/ more than once: {len(doubled):,}. "
        f"The MP4 is read, or else the first by name, such as {first}."
        for first in doubled[:1]
    ]
    return Located(files, missing, problems, [str(folder.folder / n) for n in unused], notes)


def rows_of_replaced_videos(
    annotations: Annotations, folder: VideoFolder, hashes: FileHashes
) -> list[str]:
    """Return a problem for each row that the review page saved for another file of that name."""
    stated = [
        (row, str(folder.folder / names[0]), row["hash"].lower().removeprefix(HASH_PREFIX))
        for row in annotations.rows
        if "checked" in row.cells and row["hash"].lower().startswith(HASH_PREFIX)
        if len(names := folder.matches(row["video"])) == 1
    ]
    actual = hashes.of_videos({path for _, path, _ in stated})  # Empty if it is unreadable.
    return [
        f"{row.place}: {path} has changed since this row was saved. Remove the row and review the "
        "video again, or empty its `hash` if this is the same footage."
        for row, path, saved in stated
        if not saved.startswith(actual[path])
    ]
