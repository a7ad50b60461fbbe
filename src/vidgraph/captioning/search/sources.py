"""Lists the videos to search in a folder, with their hashes and any captions."""

import os
from pathlib import Path
from typing import NamedTuple

from vidgraph.cache.file_hashes import FileHashes
from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.folder.folder import CaptionFolder, FolderVideo, is_caption_folder
from vidgraph.captioning.inputs import clip_names
from vidgraph.captioning.problems import Problems


class Source(NamedTuple):
    path: str  # Absolute. Making a `Path` of each would take longer than the search.
    content: str  # The hash of its bytes.
    captioned: FolderVideo | None


def list_sources(
    folder: Path, hashes: FileHashes, problems: Problems
) -> tuple[list[Source], list[str]]:
    """Return the videos that the folder holds or has captions of, and its other files' names.

    A copy of a captioned video has its captions too.
    """
    names, others = clip_names(folder)
    captioned = CaptionFolder(folder).videos() if is_caption_folder(folder) else []
    by_path = {str(video.path): video for video in captioned if video.status == "present"}
    by_content = {video.content: video for video in captioned if video.status != "replaced"}
    root = folder.resolve()
    paths = [os.path.normpath(f"{root}/{name}") for name in names]
    paths += [str(video.path) for video in captioned if video.status == "replaced"]
    sources = [Source(path, video.content, video) for path, video in by_path.items()]
    for path, content in hashes.of_videos(p for p in paths if p not in by_path).items():
        if content:
            sources.append(Source(path, content, by_content.get(content)))
        else:
            with problems.log_and_skip(Path(path)):  # Reading it again gives the reason.
                sources.append(Source(path, content_hash(Path(path)), None))
    found = {source.content for source in sources}
    for video in captioned:
        if video.problem and (video.status == "replaced" or video.content not in found):
            problems.add(video.path, video.problem)
    return sorted(sources, key=lambda source: source.path), others
