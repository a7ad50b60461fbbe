"""A file of captions and a file of videos, line by line, as CogVideoX's trainers take them."""

import re
from pathlib import Path

from vidgraph.errors import VidgraphError
from vidgraph.tables.columns import Columns
from vidgraph.tables.layouts.grids import unquoted
from vidgraph.tables.layouts.source import Entry, Source

_CAPTIONS = re.compile(r"(prompt|caption)s?\.txt", re.IGNORECASE)
_VIDEOS = re.compile(r"(video|image)(s|_?paths?)?\.txt", re.IGNORECASE)


def video_list_of(captions: Path) -> Path | None:
    """Return the `videos.txt` beside a `prompts.txt`. An `images.txt` beside both has stills."""
    beside = captions.parent.iterdir() if _CAPTIONS.fullmatch(captions.name) else ()
    lists = (path for path in beside if _VIDEOS.fullmatch(path.name))
    return max(lists, key=lambda path: path.name.lower(), default=None)


def rows(source: Source, columns: Columns) -> list[Entry] | None:
    if not (columns.text and (listed := video_list_of(source.path))):
        return None
    captions, videos = _lines(source), _lines(Source(listed))
    if len(captions) != len(videos):
        raise VidgraphError(
            f"{source.path} has {len(captions):,} captions for the {len(videos):,} videos of "
            f"{listed}. Give each video one line in both files, in the same order."
        )
    source.remarks.append(f"Each line describes that line of {listed.name}")
    source.companions.append(listed)
    return [
        Entry(f"{source.path}, line {number}", ("video", columns.text), (video, caption))
        for (number, caption), video in zip(captions.items(), videos.values(), strict=True)
    ]


def _lines(source: Source) -> dict[int, str]:
    numbered = enumerate(map(str.strip, source.text.split("\n")), 1)
    return {number: unquoted(line) for number, line in numbered if line}
