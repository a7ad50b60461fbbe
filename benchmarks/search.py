"""Times a search of 50,000 moments, and the embedding of ten times as many videos.

Times are CPU seconds, without loading the network, so run it on one thread.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.measure import Result
from tests.video.numbered import H264, ffmpeg
from vidgraph.cache.fingerprint import content_hash
from vidgraph.captioning.api import VideoSearch
from vidgraph.captioning.folder.store import FolderStore
from vidgraph.captioning.search.index import PartWriter
from vidgraph.captioning.search.searcher import index_folder
from vidgraph.predictions import Prediction
from vidgraph.video.index import Span

MOMENTS, MOMENTS_A_VIDEO, FEW_VIDEOS = 50_000, 10, 3
QUERY, TARGET_SECONDS = "slicing an onion", 1.0


def _seconds(work: Callable[[], object]) -> float:
    before = sum(os.times()[:4])  # With the decoding process's.
    work()
    return sum(os.times()[:4]) - before


@contextmanager
def _workplace(device: torch.device) -> Iterator[tuple[Path, int]]:
    """Yield an empty folder and the embeddings' width. Searches get an empty index, and no load."""
    judge = VideoSearch(".", device.type)._judge
    with (
        tempfile.TemporaryDirectory() as name,
        patch.dict(os.environ, VIDGRAPH_CACHE=f"{name}/cache"),
        patch.object(VideoSearch, "_judge", judge),
    ):
        yield Path(name), len(judge.embed_caption(QUERY))


def _indexed_videos(folder: Path, dim: int) -> list[Path]:
    """Make files that are in the index with random embeddings, so that they are never decoded."""
    folder.mkdir()
    random, writer = np.random.default_rng(0), PartWriter(index_folder())
    videos = [folder / f"{number}.mp4" for number in range(MOMENTS // MOMENTS_A_VIDEO)]
    for video in videos:
        video.write_text(video.name)
        content = content_hash(video)
        for place, vector in enumerate(random.normal(0, dim**-0.5, (MOMENTS_A_VIDEO, dim))):
            writer.add(content, place, MOMENTS_A_VIDEO, Span(5 * place, 5 * place + 5), vector)
    return videos


def _caption(videos: list[Path], folder: Path) -> None:
    store = FolderStore(folder)
    for video in videos:
        entry = store.current_entry(video)
        store.results(entry.content)["made up"] = [
            Prediction(
                f"A cook slices onion {n} at table {video.stem}.", start=5 * n, end=5 * n + 5
            )
            for n in range(MOMENTS_A_VIDEO)
        ]
        store.save(replace(entry, result_key="made up"))


def query(device: torch.device) -> Result:
    """The first query includes listing the folder, checking each file and reading the index."""
    with _workplace(device) as (root, dim):
        _caption(_indexed_videos(root / "videos", dim), root / "captions")
        VideoSearch(root / "videos").update()
        plain, captioned = VideoSearch(root / "videos"), VideoSearch(root / "captions")
        first, further, *others = (
            _seconds(lambda search=search: search.find(QUERY))  # type: ignore[misc]
            for search in (plain, plain, captioned, captioned)
        )
    notes: dict[str, float | str] = {"baseline": "the target", "a further query": further}
    notes |= zip(("in a caption folder", "a further query there"), others, strict=True)
    return Result("CPU s", first, TARGET_SECONDS, TARGET_SECONDS / first, notes=notes)


def indexing(device: torch.device) -> Result:
    """The baseline is ten times the cost of a tenth of the videos."""
    seconds = []
    with _workplace(device) as (root, _):
        ffmpeg("-lavfi", "testsrc=s=320x240:d=1:r=10", *H264.split(), clip := root / "clip.mp4")
        for count in (1, FEW_VIDEOS, 10 * FEW_VIDEOS):  # The first embeds the reference queries.
            (folder := root / str(count)).mkdir()
            for number in range(count):  # An empty MP4 box at its end gives each another hash.
                box = b"\0\0\0\x10free" + f"{count:4}{number:4}".encode()
                (folder / f"{number}.mp4").write_bytes(clip.read_bytes() + box)
            seconds.append(_seconds(VideoSearch(folder).update))
    _, few, many = seconds
    return Result("CPU s", many, 10 * few, 10 * few / many, notes={"videos": 10 * FEW_VIDEOS})


CASES = {"search-query": query, "search-indexing": indexing}
